#include "trace/integrity.hpp"

#include <fcntl.h>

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

std::string find_damage(const Reader& reader) try {
  if (reader.file_size() < sizeof(FileHeader) + sizeof(Trailer)) return {};
  const Descriptor descriptor(open(reader.path().c_str(), O_RDONLY | O_CLOEXEC));
  const FrameFile file(descriptor.get(), reader.file_size());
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

}  // namespace urr::trace
