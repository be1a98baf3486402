#pragma once

#include "trace/reader.hpp"

namespace urr::trace {

/// Reads a trace's records in order, one frame at a time, and verifies each before it is used.
/// What it returns is valid until the next call to next().
class Cursor {
 public:
  explicit Cursor(Reader& reader) : reader_(&reader) {}

  /// False at the end, or where damage() begins.
  bool next();
  const std::string& damage() const { return damage_; }

  /// One of the two is not null.
  const Call* call() const { return call_.arguments ? &call_ : nullptr; }
  const fb::Note* note() const { return call_.arguments ? nullptr : &note_in(buffer()); }
  Bytes buffer() const { return call_.buffer; }

  /// Makes next() give the records of one of Reader::batches() alone. Their buffers stay valid
  /// until the next seek. Cursors that do this may share a Reader between threads.
  void seek_batch(std::size_t batch);

 private:
  void load_batch(const fb::FrameEntry& frame);
  void take_record();
  Stamp take_stamp();

  Reader* reader_;
  std::optional<FrameFile> own_file_;
  std::size_t next_batch_ = 0;
  std::size_t end_batch_ = reader_->batches_.size();
  std::uint64_t position_ = 0;
  std::vector<std::byte> raw_;
  Bytes records_;
  std::span<const std::uint8_t> threads_, entries_, durations_, results_;
  std::uint64_t entry_ = 0;
  Call call_;
  std::string damage_;
};

/// The root of a frame's FlatBuffer. Throws Damaged.
template <typename Root>
const Root& verified_root(Bytes raw, std::uint64_t position) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(raw.data()), raw.size());
  if (!verifier.VerifyBuffer<Root>()) throw Damaged("the frame at byte {} is malformed", position);
  return *flatbuffers::GetRoot<Root>(raw.data());
}

}  // namespace urr::trace
