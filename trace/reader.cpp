#include "trace/reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "support/limits.hpp"
#include "support/text.hpp"
#include "trace/cursor.hpp"
#include "trace/extents.hpp"
#include "trace/integrity.hpp"
#include "trace/lock.hpp"
#include "trace/validation.hpp"

namespace urr::trace {
namespace {

constexpr std::size_t cached_frames = 16;

std::uint64_t size_of_trace(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    throw Error("cannot open {}: {}", path, last_error());
  }
  if (S_ISDIR(status.st_mode)) throw Error("{} is a folder, not a trace", path);
  if (!S_ISREG(status.st_mode)) throw Error("{} is not a regular file, as a trace must be", path);
  if (status.st_size == 0) throw Error("{} is empty, so it is not a trace", path);
  return status.st_size;
}

bool entries_ascend(std::span<const fb::FrameEntry> entries, std::uint64_t index_position) {
  std::uint64_t end = sizeof(FileHeader);
  for (const fb::FrameEntry& entry : entries) {
    if (entry.position() < end || entry.position() >= index_position) return false;
    end = entry.position() + sizeof(FrameHeader);
  }
  return true;
}

bool is_described_by(const FrameHeader& header, const fb::FrameEntry& entry) {
  return header.kind == FrameKind{entry.kind()} && header.first == entry.first() &&
         header.raw_size == entry.raw_size();
}

/// Throws Damaged unless the frames before the index are intact, and as it describes them. Of the
/// entries that are `checked`, only the header is read.
void check_against_index(const FrameFile& file, std::span<const fb::FrameEntry> entries,
                         std::uint64_t index_position, Bytes checked) {
  std::vector<std::uint64_t> unchecked;
  std::size_t next = 0;
  std::uint64_t position = sizeof(FileHeader);
  try {
    while (position < index_position) {
      const FrameHeader header = file.header(position);
      const bool is_listed = next < entries.size() && entries[next].position() == position;
      if (!is_listed || checked.empty() || checked[next] == std::byte{0}) {
        unchecked.push_back(position);
      }
      if (is_listed ? !is_described_by(header, entries[next++]) : header.kind <= FrameKind::index) {
        throw Damaged("the frame at byte {} is out of place", position);
      }
      position += sizeof header + header.stored_size;
    }
    if (next != entries.size() || position != index_position) {
      throw Damaged("its index, from byte {} on, does not fit its frames", index_position);
    }
  } catch (const Damaged&) {
    // An earlier frame's damaged size may have led here.
    check_frames(file, unchecked);
    throw;
  }
  check_frames(file, unchecked);
}

/// Offsets that lead to one object could make a small index stand for any number of bytes.
bool is_sound(const fb::Index& index, std::uint64_t size) {
  std::uint64_t copied = 0;
  for (const fb::KernelUse* kernel : *index.kernels()) {
    copied += kernel->name()->size() + flatbuffers::GetStringView(kernel->source()).size();
  }
  for (const fb::KeptNote* note : *index.notes()) copied += note->bytes()->size();
  return copied <= size && is_aligned(index.frames()) && is_aligned(index.function_calls());
}

}  // namespace

Reader::Reader(const std::string& path, Checking checking)
    : path_(path),
      descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)),
      file_(descriptor_.get(), size_of_trace(descriptor_, path)) {
  check_header();
  const bool checks_all = checking == Checking::all || file_.size() <= limits::checked_on_opening;
  if (!load_index(checks_all && checking != Checking::index)) scan(checks_all);
}

void Reader::check_header() {
  FileHeader header{.magic = {}};
  const std::size_t size = std::min<std::uint64_t>(sizeof header, file_.size());
  file_.read(0, std::as_writable_bytes(std::span(&header, 1)).first(size));
  if (header.magic != FileHeader().magic) {
    throw Error("{} is not a urr trace; make one with \"urr record\"", path_);
  }
  if (size < sizeof header) throw Error("{} is cut inside its header", path_);
  const bool is_intact = header.checksum == header.right_checksum();
  if (header.oldest_reader > format_version || (!is_intact && header.version > format_version)) {
    throw Error("{} has trace format {}, which is newer than this urr reads ({}); upgrade urr{}",
                path_, std::max(header.version, header.oldest_reader), format_version,
                is_intact ? "" : ", unless the file is damaged");
  }
  if (!is_intact) throw Error("{} has a damaged header", path_);
  version_ = header.version;
}

void Reader::add_frame(const fb::FrameEntry& frame) {
  const auto kind = static_cast<FrameKind>(frame.kind());
  if (kind == FrameKind::batch || kind == FrameKind::open) {
    // Calls that were open stand in for the next batch, until there is one.
    if (!batches_.empty() && static_cast<FrameKind>(batches_.back().kind()) == FrameKind::open) {
      batches_.pop_back();
    }
    batches_.push_back(frame);
  } else if (kind == FrameKind::data) {
    if (frame.first() != data_size()) {
      throw Damaged("the frame at byte {} is out of place", frame.position());
    }
    if (frame.raw_size() > limits::data_frame_bytes) {
      throw Damaged("the frame at byte {} is too large", frame.position());
    }
    data_frames_.push_back(frame);
  } else if (kind == FrameKind::returns && trusted_.empty()) {
    add_returns(file_, frame.position());
  }
}

void Reader::add_returns(FrameFile& file, std::uint64_t position) {
  std::vector<std::byte> raw;
  file.unpack(position, FrameKind::returns, raw);
  const auto* returns = verified_root<fb::Returns>(raw, position).returns();
  if (!is_aligned(returns)) throw Damaged("the frame at byte {} is malformed", position);
  for (const fb::Return& late : span_of(returns)) late_returns_.emplace(CallId{late.call()}, late);
}

void Reader::load_returns_for(std::uint64_t batch_position) {
  if (trusted_.empty()) return;
  std::call_once(returns_loaded_, [&] {
    FrameFile file = open_frames();
    for (const fb::FrameEntry& frame : trusted_) {
      if (FrameKind{frame.kind()} != FrameKind::returns) continue;
      try {
        add_returns(file, frame.position());
      } catch (const Damaged& error) {
        lost_returns_.emplace(frame.position(), error.what());
        return;
      }
    }
  });
  if (lost_returns_ && lost_returns_->first < batch_position) {
    throw Damaged("{}", lost_returns_->second);
  }
}

bool Reader::load_index(bool checks_frames) try {
  if (file_.size() < sizeof(FileHeader) + sizeof(Trailer)) return false;
  Trailer trailer;
  file_.read(file_.size() - sizeof trailer, std::as_writable_bytes(std::span(&trailer, 1)));
  if (trailer.magic != Trailer().magic || trailer.index_position > file_.size()) return false;
  const std::uint64_t index_size =
      sizeof(FrameHeader) + file_.header(trailer.index_position).stored_size;
  // Of two traces laid end to end, the last trailer may lead to the first index.
  if (trailer.index_position + index_size + sizeof trailer != file_.size()) return false;
  std::vector<std::byte> raw;
  file_.unpack(trailer.index_position, FrameKind::index, raw);
  const auto& index = verified_root<fb::Index>(raw, trailer.index_position);
  if (!is_sound(index, raw.size())) return false;
  const auto entries = span_of(index.frames());
  if (!entries_ascend(entries, trailer.index_position)) return false;
  if (checks_frames || entries.empty()) {
    check_against_index(file_, entries, trailer.index_position, {});
  } else {
    trusted_.assign(entries.begin(), entries.end());
    index_position_ = trailer.index_position;
    checked_ = Mapping::shared(entries.size());
  }
  for (const fb::FrameEntry& frame : entries) add_frame(frame);
  summary_ = Summary(index);
  return true;
} catch (const Damaged&) {
  return false;
}

void Reader::mark_checked(const FrameHeader& header, std::uint64_t position) const {
  const auto entry = std::ranges::lower_bound(trusted_, position, {}, &fb::FrameEntry::position);
  if (entry == trusted_.end() || !is_described_by(header, *entry)) return;
  std::atomic_ref(checked_.data()[entry - trusted_.begin()])
      .store(std::byte{1}, std::memory_order_relaxed);
}

std::string Reader::check_rest() const try {
  if (trusted_.empty()) return {};
  check_against_index(file_, trusted_, index_position_, {checked_.data(), checked_.size()});
  return {};
} catch (const Damaged& error) {
  return error.what();
}

void Reader::scan(bool checks_data) {
  trusted_.clear();
  batches_.clear();
  data_frames_.clear();
  late_returns_.clear();
  std::vector<std::byte> scratch;
  const auto add = [&](std::uint64_t position, const FrameHeader& header) {
    const bool is_data = header.kind == FrameKind::data;
    if (is_data && !damage_.empty()) return;
    try {
      // The cursor checks batches below.
      const bool can_wait = is_data && !checks_data;
      if (header.kind != FrameKind::batch && !can_wait) check_frame(file_, position, scratch);
      add_frame({position, header.first, header.raw_size, static_cast<std::uint8_t>(header.kind)});
    } catch (const Damaged& error) {
      if (!is_data) throw;
      // The records that follow are good up to the first one that needs this data.
      damage_ = error.what();
    }
  };
  try {
    for (std::uint64_t position = sizeof(FileHeader); position < file_.size();) {
      const FrameHeader header = file_.header(position);
      if (header.kind == FrameKind::index) {
        throw Damaged("its index, from byte {} on, is cut or damaged", position);
      }
      add(position, header);
      position += sizeof header + header.stored_size;
    }
    throw Damaged("the file ends at byte {}, without an index", file_.size());
  } catch (const Damaged& error) {
    if (damage_.empty()) damage_ = error.what();
  }

  Cursor cursor(*this);
  while (cursor.next()) {
    if (const Call* call = cursor.call()) {
      summary_.add_call(call->arguments, call->stamp);
    } else {
      summary_.add_note(cursor.buffer());
    }
  }
  if (is_being_written(descriptor_)) damage_ = "it is still being recorded";
  if (!cursor.damage().empty()) damage_ = cursor.damage();
}

std::string Reader::incompleteness() const {
  if (!damage_.empty()) return damage_;
  const fb::End* end = summary_.end();
  if (end == nullptr) return "recording was not finished";
  return end->clean() ? std::string() : why_unclean(*end);
}

std::string why_unclean(const fb::End& end) {
  if (end.stopped() != nullptr) return end.stopped()->str();
  if (end.wait_status() >= 0 && WIFSIGNALED(end.wait_status())) {
    return format("the program {}", describe_end(end.wait_status()));
  }
  return "the process was killed";
}

std::uint64_t Reader::data_size() const {
  return data_frames_.empty() ? 0 : data_frames_.back().first() + data_frames_.back().raw_size();
}

const fb::FrameEntry& Reader::data_frame_at(std::uint64_t offset) const {
  if (offset >= data_size()) throw Damaged("a payload lies beyond the trace's data");
  return *std::prev(std::ranges::upper_bound(data_frames_, offset, {}, &fb::FrameEntry::first));
}

void Reader::unpack_data(FrameFile& file, const fb::FrameEntry& frame,
                         std::span<std::byte> raw) const {
  const FrameHeader header = file.unpack_into(frame.position(), FrameKind::data, raw);
  if (!is_described_by(header, frame)) {
    throw Damaged("the frame at byte {} is out of place", frame.position());
  }
  mark_checked(header, frame.position());
}

Bytes Reader::data_at(std::uint64_t offset) {
  const fb::FrameEntry& frame = data_frame_at(offset);
  auto cached = std::ranges::find(cache_, frame.position(), &decltype(cache_)::value_type::first);
  if (cached == cache_.end()) {
    if (cache_.size() < cached_frames) cache_.emplace_back();
    cached = std::prev(cache_.end());
    cached->first = 0;
    cached->second.resize(frame.raw_size());
    unpack_data(file_, frame, cached->second);
    cached->first = frame.position();
  }
  cache_.splice(cache_.begin(), cache_, cached);
  return Bytes(cached->second).subspan(offset - frame.first());
}

void Reader::read(schema::Extents extents, std::span<std::byte> into) {
  spread(extents, into, [&](std::uint64_t offset, std::span<std::byte> room) {
    const Bytes available = data_at(offset);
    const std::size_t count = std::min(available.size(), room.size());
    std::memcpy(room.data(), available.data(), count);
    return count;
  });
}

std::vector<std::byte> Reader::read(schema::Extents extents) {
  std::uint64_t size = 0;
  for (const schema::Extent& extent : extents) {
    if (extent.size > limits::code_bytes - size) {
      throw Damaged("a payload is larger than the limit of {}", byte_count(limits::code_bytes));
    }
    size += extent.size;
  }
  std::vector<std::byte> bytes(size);
  read(extents, bytes);
  return bytes;
}

}  // namespace urr::trace
