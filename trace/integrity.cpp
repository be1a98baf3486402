#include "trace/integrity.hpp"

#include "support/workers.hpp"

namespace urr::trace {

FrameHeader check_frame(const FrameFile& file, std::uint64_t position,
                        std::vector<std::byte>& scratch) {
  const FrameHeader header = file.header(position);
  scratch.resize(std::max<std::size_t>(scratch.size(), header.stored_size));
  const std::span stored(scratch.data(), header.stored_size);
  file.read(position + sizeof header, stored);
  if (header.checksum != header.right_checksum(stored)) {
    throw Damaged("the frame at byte {} fails its checksum", position);
  }
  return header;
}

void check_frames(const FrameFile& file, std::span<const std::uint64_t> positions) {
  constexpr std::size_t frames_a_turn = 16;
  std::vector<std::string> damage((positions.size() + frames_a_turn - 1) / frames_a_turn);
  Workers().for_each(damage.size(), [&](std::size_t turn) {
    const auto rest = positions.subspan(turn * frames_a_turn);
    std::vector<std::byte> scratch;
    try {
      for (const std::uint64_t position : rest.first(std::min(frames_a_turn, rest.size()))) {
        check_frame(file, position, scratch);
      }
    } catch (const Damaged& error) {
      damage[turn] = error.what();
    }
  });
  for (const std::string& found : damage) {
    if (!found.empty()) throw Damaged("{}", found);
  }
}

std::string find_damage(const Reader& reader) try {
  if (reader.file_size() < sizeof(FileHeader) + sizeof(Trailer)) return {};
  const FrameFile file = reader.open_frames();
  const std::uint64_t end = file.size() - sizeof(Trailer);
  Trailer trailer;
  file.read(end, std::as_writable_bytes(std::span(&trailer, 1)));
  if (trailer.magic != Trailer().magic) return {};
  std::vector<std::byte> scratch;
  for (std::uint64_t position = sizeof(FileHeader); position < end;) {
    position += sizeof(FrameHeader) + check_frame(file, position, scratch).stored_size;
  }
  return {};
} catch (const Damaged& error) {
  return error.what();
}

void require_calls(const Reader& reader) {
  if (reader.summary().calls() != 0 || reader.is_complete()) return;
  throw Error("{} is cut or damaged before its first call: {}", reader.path(),
              reader.incompleteness());
}

void tell_if_cut(const Reader& reader) {
  if (!reader.is_complete())
    tell(format("{} ends early: {}", reader.path(), reader.incompleteness()));
}

}  // namespace urr::trace
