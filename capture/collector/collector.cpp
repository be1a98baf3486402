#include "capture/collector/collector.hpp"

#include <sys/wait.h>

#include <cstring>

namespace urr::capture {
namespace {

constexpr std::size_t max_idle_threads = 256;

/// A program that corrupts its memory may hit the ring too.
[[noreturn]] void garbled() {
  throw Error("the program overwrote urr's shared memory");
}

void check_record(Bytes record, bool is_call) {
  if (record.size() < 8 || record.size() != 4ULL + load<std::uint32_t>(record.data())) garbled();
  if (!is_call && !trace::verify_note(record)) garbled();
  if (const unsigned function = schema::peek_function(record);
      is_call && (function == 0 || function == schema::function_count)) {
    garbled();
  }
}

}  // namespace

bool Collector::drain() {
  const std::size_t count = ring_->read(std::span(inbox_).subspan(filled_));
  filled_ += count;
  Bytes rest(inbox_.data(), filled_);
  std::size_t needed = 0;
  while (rest.size() >= sizeof(Message)) {
    const auto message = load<Message>(rest.data());
    if (message.size > trace::max_frame_size) garbled();
    needed = sizeof message + round_up(message.size, 8);
    if (needed > rest.size()) break;
    handle(message, rest.subspan(sizeof message, message.size));
    rest = rest.subspan(needed);
  }
  if (rest.size() != filled_) std::memmove(inbox_.data(), rest.data(), rest.size());
  filled_ = rest.size();
  if (needed > inbox_.size()) inbox_.resize(needed);
  return count != 0;
}

void Collector::handle(const Message& message, Bytes body) {
  if (message.flags == Message::data) {
    writer_->add_data(body);
  } else if (message.flags == Message::note) {
    check_record(body, false);
    writer_->add_note(body);
  } else {
    handle_call(message, body);
  }
}

void Collector::handle_call(const Message& message, Bytes body) {
  OpenCall& call = open_calls_[message.thread];
  const bool returned = (message.flags & Message::returned) != 0;
  if ((message.flags & Message::entered) != 0) {
    call.is_open = true;
    call.entry = message.time;
    call.id = CallId::none;
  }
  if (!call.is_open) garbled();

  if ((message.flags & Message::placed) != 0) {
    trace::Stamp stamp{message.thread, call.entry};
    if (returned) stamp = {message.thread, call.entry, message.time, message.result};
    const Bytes record = body.empty() ? Bytes(call.record) : body;
    check_record(record, true);
    call.id = writer_->add_call(record, stamp);
  } else if (returned) {
    if (call.id == CallId::none) garbled();
    writer_->add_return(call.id, message.time, message.result);
  } else {
    call.record.assign(body.begin(), body.end());
  }

  call.is_open = !returned;
  if (returned && open_calls_.size() > max_idle_threads) {
    std::erase_if(open_calls_, [](const auto& item) { return !item.second.is_open; });
  }
}

void Collector::finish(int wait_status) {
  while (drain()) {
  }
  for (const auto& [thread, call] : open_calls_) {
    if (!call.is_open || call.id != CallId::none) continue;
    check_record(call.record, true);
    writer_->add_call(call.record, {thread, call.entry});
  }
  // The status is the better witness: a program may be killed after exit() has begun.
  const bool clean = wait_status < 0 ? ring_->writer_called_exit() : WIFEXITED(wait_status);
  flatbuffers::FlatBufferBuilder builder;
  writer_->add_note(trace::finish_note(builder, fb::CreateEnd(builder, wait_status, clean, now())));
  writer_->finish();
}

}  // namespace urr::capture
