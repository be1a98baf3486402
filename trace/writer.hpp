#pragma once

#include "support/system.hpp"
#include "trace/data_packer.hpp"
#include "trace/summary.hpp"

namespace urr::trace {

struct OpenCall {
  Bytes buffer;
  Stamp stamp;
};

/// Appends to a trace. It holds one batch, three data frames for each core up to 16, and 24 bytes
/// for each frame written.
/// Every method throws Error if the file cannot be written; what was written still opens.
class Writer {
 public:
  /// The file must be empty.
  explicit Writer(Descriptor file);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Extends the data stream.
  void add_data(Bytes bytes);
  /// Buffers are size-prefixed, and a multiple of 8 long.
  CallId add_call(Bytes buffer, const Stamp& stamp);
  void add_note(Bytes buffer);
  /// Gives a result to a call that was added without one.
  void add_return(CallId call, std::uint64_t exit, schema::Result result);

  /// Makes everything added so far readable.
  void flush();
  /// Flushes, and shows calls that have begun and are yet to be added. Readers take them for the
  /// last calls of the trace, until another batch is written.
  void show_open_calls(std::span<const OpenCall> calls);
  /// Whether the finished file, with an End note, stays within the limit if so many bytes are
  /// added. If asked at all, this must be asked before every addition. It flushes when close to the
  /// limit.
  bool reserve(std::uint64_t bytes, std::uint64_t limit);
  /// Adds the index. Nothing may be added afterwards.
  void finish();

  const Summary& summary() const { return summary_; }
  std::uint64_t size() const { return size_; }
  /// How many batches have been written.
  std::uint64_t batches() const { return batches_; }

 private:
  void add_record(Bytes buffer);
  void write_batch(FrameKind kind);
  void write_frame(const FrameHeader& header, Bytes stored);
  void write_built(FrameKind kind, std::uint64_t first);
  void write(Bytes bytes);

  Descriptor file_;
  std::atomic<std::uint64_t> size_ = 0;
  std::uint64_t batches_ = 0;
  /// No less than the file's size if it were finished now; zero until reserve() has measured it.
  std::uint64_t reserved_ = 0;
  FramePacker packer_;
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<fb::FrameEntry> frames_;
  Summary summary_;

  DataPacker data_;
  std::vector<std::uint8_t> records_;
  std::vector<Stamp> stamps_;
  std::uint64_t first_call_ = 1;
  std::vector<fb::Return> late_returns_;
};

}  // namespace urr::trace
