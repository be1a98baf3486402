#include "trace/cursor.hpp"

#include "support/limits.hpp"
#include "support/progress.hpp"
#include "trace/validation.hpp"
#include "trace/varint.hpp"

namespace urr::trace {

bool Cursor::next() try {
  while (records_.empty()) {
    if (!damage_.empty() || next_batch_ == end_batch_) return false;
    load_batch(reader_->batches_[next_batch_++]);
    if (!own_file_) Progress::of_pass(position_, reader_->file_size());
  }
  take_record();
  return true;
} catch (const Damaged& error) {
  damage_ = error.what();
  records_ = {};
  return false;
}

void Cursor::seek_batch(std::size_t batch) {
  if (!own_file_) own_file_ = reader_->open_frames();
  call_ = {CallId{reader_->batches_.at(batch).first() - 1}};
  next_batch_ = batch;
  end_batch_ = batch + 1;
  records_ = {};
  damage_.clear();
}

void Cursor::load_batch(const fb::FrameEntry& frame) {
  position_ = frame.position();
  FrameFile& file = own_file_ ? *own_file_ : reader_->file_;
  reader_->load_returns_for(position_);
  const FrameHeader header = file.unpack(position_, static_cast<FrameKind>(frame.kind()), raw_);
  if (header.first != number(call_.id) + 1) {
    throw Damaged("the frame at byte {} is out of place", position_);
  }
  reader_->mark_checked(header, position_);
  const auto& batch = verified_root<fb::Batch>(raw_, position_);
  records_ = std::as_bytes(span_of(batch.records()));
  threads_ = span_of(batch.threads());
  entries_ = span_of(batch.entries());
  durations_ = span_of(batch.durations());
  results_ = span_of(batch.results());
  entry_ = 0;
}

void Cursor::take_record() {
  const auto malformed = [&] {
    return Damaged("the frame at byte {} has a malformed record after call {}", position_,
                   call_.id);
  };
  const std::size_t size = records_.size() < 8 ? 0 : 4ULL + load<std::uint32_t>(records_.data());
  if (size == 0 || size > records_.size() || (size | address_of(records_.data())) % 8 != 0) {
    throw malformed();
  }
  const Bytes buffer = records_.first(size);
  records_ = records_.subspan(size);

  const unsigned function = schema::peek_function(buffer);
  const auto check = [&](std::string_view subject, const auto&... record) {
    try {
      validate(record..., reader_->data_size());
    } catch (const Damaged& error) {
      const bool is_lack = dynamic_cast<const LacksData*>(&error) != nullptr;
      if (is_lack && !reader_->damage_.empty()) throw Damaged("{}", reader_->damage_);
      throw Damaged("{} {}, in the frame at byte {}, {}", subject, call_.id, position_,
                    error.what());
    }
  };
  if (function == 0) {
    if (!verify_note(buffer)) throw malformed();
    check("a note after call", note_in(buffer), buffer.size());
    call_ = {call_.id, {}, buffer, {}};
    return;
  }
  if (function >= schema::function_count) {
    throw Damaged("call {}, in the frame at byte {}, is to a function that this urr does not know",
                  number(call_.id) + 1, position_);
  }
  if (!schema::verify_call(buffer, static_cast<schema::Function>(function))) throw malformed();
  call_ = {CallId{number(call_.id) + 1}, take_stamp(), buffer, schema::Record::from_buffer(buffer)};
  check("call", call_);
  if (call_.stamp.result) return;
  if (const auto late = reader_->late_returns_.find(call_.id);
      late != reader_->late_returns_.end()) {
    call_.stamp.exit = late->second.exit();
    call_.stamp.result = late->second.result();
  }
}

Stamp Cursor::take_stamp() {
  std::uint64_t thread = 0;
  std::uint64_t entry = 0;
  std::uint64_t length = 0;
  std::uint64_t result = 0;
  if (!take_varint(threads_, thread) || !take_varint(entries_, entry) ||
      !take_varint(durations_, length) || !take_varint(results_, result)) {
    throw Damaged("the frame at byte {} has fewer times than calls", position_);
  }
  if (thread > limits::threads) {
    throw Damaged("call {}, in the frame at byte {}, is on thread {}, beyond the limit of {}",
                  number(call_.id) + 1, position_, thread, limits::threads);
  }
  entry_ += unzigzag(entry);
  Stamp stamp{static_cast<std::uint32_t>(thread), entry_, entry_ + length};
  if (result != 0) stamp.result = static_cast<schema::Result>(result - 1);
  return stamp;
}

}  // namespace urr::trace
