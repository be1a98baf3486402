#include "trace/writer.hpp"

#include <unistd.h>

#include "trace/varint.hpp"

namespace urr::trace {
namespace {

/// Large enough to compress well, and small enough to unpack for one look at a trace.
constexpr std::size_t frame_size = 1 << 20;
/// More than a frame's header, its entry in the index and the table around its contents take.
constexpr std::uint64_t frame_overhead = 256;

}  // namespace

Writer::Writer(Descriptor file)
    : file_(std::move(file)), data_(frame_size, std::bind_front(&Writer::write_frame, this)) {
  FileHeader header;
  header.checksum = header.right_checksum();
  write(bytes_of(header));
}

void Writer::add_data(Bytes bytes) {
  const std::size_t frames = data_.add(bytes);
  if (reserved_ != 0) reserved_ += frames * frame_overhead;
}

void Writer::add_record(Bytes buffer) {
  if (records_.size() >= frame_size) flush();
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(buffer.data());
  records_.insert(records_.end(), bytes, bytes + buffer.size());
}

CallId Writer::add_call(Bytes buffer, const Stamp& stamp) {
  add_record(buffer);
  stamps_.push_back(stamp);
  summary_.add_call(schema::Record::from_buffer(buffer), stamp);
  return CallId{first_call_ + stamps_.size() - 1};
}

void Writer::add_note(Bytes buffer) {
  add_record(buffer);
  summary_.add_note(buffer);
}

void Writer::add_return(CallId call, std::uint64_t exit, schema::Result result) {
  if (number(call) < first_call_) {
    late_returns_.emplace_back(number(call), exit, result);
  } else {
    Stamp& stamp = stamps_.at(number(call) - first_call_);
    stamp.exit = exit;
    stamp.result = result;
  }
  summary_.add_return(result);
}

void Writer::flush() {
  // Data goes first, so that wherever the file is cut, the records before the cut have theirs.
  data_.flush();
  if (!late_returns_.empty()) {
    builder_.Finish(fb::CreateReturnsDirect(builder_, &late_returns_));
    write_built(FrameKind::returns, 0);
    late_returns_.clear();
  }
  if (records_.empty()) return;
  const std::size_t calls = stamps_.size();
  write_batch(FrameKind::batch);
  first_call_ += calls;
  ++batches_;
}

void Writer::show_open_calls(std::span<const OpenCall> calls) {
  flush();
  for (const OpenCall& call : calls) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(call.buffer.data());
    records_.insert(records_.end(), bytes, bytes + call.buffer.size());
    stamps_.push_back(call.stamp);
  }
  write_batch(FrameKind::open);
  frames_.pop_back();
}

bool Writer::reserve(std::uint64_t bytes, std::uint64_t limit) {
  constexpr std::uint64_t stamp_size = 64;
  const std::uint64_t cost = bytes + stamp_size + bytes / frame_size * frame_overhead;
  // One more flush may come, and then the End note, the last flush and the index.
  const std::uint64_t closing = 10 * frame_overhead + summary_.open_calls * sizeof(fb::Return);
  if (reserved_ == 0 || reserved_ + cost + closing > limit) {
    flush();
    builder_.Finish(summary_.write(builder_, frames_));
    reserved_ = size_ + builder_.GetSize();
    builder_.Clear();
  }
  if (reserved_ + cost + closing > limit) return false;
  reserved_ += cost;
  return true;
}

void Writer::write_batch(FrameKind kind) {
  builder_.ForceVectorAlignment(records_.size(), 1, 8);
  const auto records = builder_.CreateVector(records_);
  std::vector<std::uint8_t> scratch(stamps_.size() * longest_varint);
  const auto column = [&](const auto& value_of) {
    std::uint8_t* end = scratch.data();
    for (const Stamp& stamp : stamps_) end = put_varint(end, value_of(stamp));
    return builder_.CreateVector(scratch.data(), end - scratch.data());
  };
  std::uint64_t previous = 0;
  const auto threads = column([](const Stamp& stamp) { return stamp.thread; });
  const auto entries = column([&](const Stamp& stamp) {
    return zigzag(stamp.entry - std::exchange(previous, stamp.entry));
  });
  const auto durations =
      column([](const Stamp& stamp) { return stamp.result ? stamp.exit - stamp.entry : 0; });
  const auto results = column(
      [](const Stamp& stamp) { return stamp.result ? std::uint64_t{*stamp.result} + 1 : 0; });
  builder_.Finish(fb::CreateBatch(builder_, records, threads, entries, durations, results));
  write_built(kind, first_call_);
  records_.clear();
  stamps_.clear();
}

void Writer::finish() {
  flush();
  const Trailer trailer{.index_position = size_};
  builder_.Finish(summary_.write(builder_, frames_));
  write_built(FrameKind::index, 0);
  write(bytes_of(trailer));
  // A network's file system may report a full disk only when a descriptor is closed.
  if (const int copy = dup(file_.get()); copy >= 0 && close(copy) != 0) {
    throw Error("{}", last_error());
  }
}

void Writer::write_built(FrameKind kind, std::uint64_t first) {
  Bytes stored;
  const FrameHeader header = packer_.pack(
      kind, first, std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize())),
      stored);
  if (reserved_ != 0) reserved_ += frame_overhead;
  write_frame(header, stored);
  builder_.Clear();
}

void Writer::write_frame(const FrameHeader& header, Bytes stored) {
  frames_.emplace_back(size(), header.first, header.raw_size,
                       static_cast<std::uint8_t>(header.kind));
  write(bytes_of(header));
  write(stored);
}

void Writer::write(Bytes bytes) {
  if (!write_all(file_.get(), bytes)) throw Error("{}", last_error());
  size_ += bytes.size();
}

}  // namespace urr::trace
