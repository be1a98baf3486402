#include "capture/collector/collector.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "support/limits.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

constexpr std::size_t max_idle_threads = 256;
/// The longest that a call stays unwritten, and so unreadable, while the program runs.
constexpr std::uint64_t flush_interval = 500'000'000;
/// A call that is open for longer may hang, so it is shown, and not waited for.
constexpr std::uint64_t long_call = 200'000'000;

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
    if (message.size > limits::batch_bytes) garbled();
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

bool Collector::has_room(std::uint64_t bytes) {
  is_full_ = is_full_ || (max_size_ != 0 && !writer_->reserve(bytes, max_size_));
  return !is_full_;
}

void Collector::handle(const Message& message, Bytes body) {
  if (message.flags == Message::data) {
    if (has_room(body.size())) writer_->add_data(body);
  } else if (message.flags == Message::note) {
    check_record(body, false);
    // The index may keep a copy.
    if (has_room(2 * body.size())) writer_->add_note(body);
  } else if (message.flags == Message::last) {
    window_end_.emplace(reinterpret_cast<const char*>(body.data()), body.size());
  } else {
    if (message.slot >= sent_entries_.size()) garbled();
    sent_entries_[message.slot] = message.entry;
    is_full_ ? handle_return(message) : handle_call(message, body);
  }
}

void Collector::handle_return(const Message& message) {
  const auto found = open_calls_.find(message.thread);
  if (found == open_calls_.end() || (message.flags & Message::returned) == 0) return;
  OpenCall& call = found->second;
  if (std::exchange(call.is_open, false) && call.id != CallId::none) {
    writer_->add_return(call.id, message.exit, message.result);
  }
}

void Collector::handle_call(const Message& message, Bytes body) {
  if (message.flags == (Message::entered | Message::placed | Message::returned)) {
    check_record(body, true);
    if (!has_room(body.size())) return;
    writer_->add_call(body, {message.thread, message.entry, message.exit, message.result});
    return;
  }
  OpenCall& call = open_calls_[message.thread];
  const bool returned = (message.flags & Message::returned) != 0;
  if ((message.flags & Message::entered) != 0) {
    call.is_open = true;
    call.thread = message.thread;
    call.entry = message.entry;
    call.id = CallId::none;
  }
  if (!call.is_open) garbled();

  if ((message.flags & Message::placed) != 0) {
    trace::Stamp stamp{message.thread, call.entry};
    if (returned) stamp = {message.thread, call.entry, message.exit, message.result};
    const Bytes record = body.empty() ? Bytes(call.record) : body;
    check_record(record, true);
    if (has_room(record.size())) call.id = writer_->add_call(record, stamp);
  } else if (returned) {
    if (call.id == CallId::none) garbled();
    has_room(0);  // There is room for this return, but perhaps for nothing after it.
    writer_->add_return(call.id, message.exit, message.result);
  } else {
    call.record.assign(body.begin(), body.end());
  }

  call.is_open = !returned;
  if (returned && open_calls_.size() > max_idle_threads) {
    std::erase_if(open_calls_, [](const auto& item) { return !item.second.is_open; });
  }
}

std::vector<Collector::OpenCall> Collector::unplaced_calls() const {
  std::vector<OpenCall> calls;
  for (const auto& [thread, call] : open_calls_) {
    if (call.is_open && call.id == CallId::none) calls.push_back(call);
  }
  std::vector<std::byte> record;
  for (std::size_t slot = 1; slot < sent_entries_.size(); ++slot) {
    const auto entry = ring_->slots()[slot - 1].read(record);
    const bool is_due = entry && entry->ring_position <= ring_->position() - filled_;
    if (!is_due || entry->time == sent_entries_[slot]) continue;
    calls.push_back({.thread = entry->thread, .entry = entry->time, .record = record});
  }
  std::ranges::sort(calls, {}, &OpenCall::thread);
  return calls;
}

void Collector::keep_readable() {
  const std::uint64_t time = now();
  const bool are_hidden = shown_after_ && shown_after_ != writer_->batches();
  if (is_full_ || (time - flushed_ < flush_interval && !are_hidden)) return;
  writer_->flush();
  flushed_ = time;

  const std::vector<OpenCall> unplaced = unplaced_calls();
  std::vector<trace::OpenCall> calls;
  const auto shown_before = std::exchange(shown_, {});
  std::uint64_t bytes = 0;
  for (const OpenCall& call : unplaced) {
    if (call.entry + long_call > time) continue;
    check_record(call.record, true);
    calls.push_back({call.record, {call.thread, call.entry}});
    shown_.emplace_back(call.thread, call.entry);
    bytes += call.record.size() + sizeof(trace::Stamp);
  }
  const bool is_news = shown_after_ != writer_->batches() || shown_ != shown_before;
  if (calls.empty()) {
    shown_after_.reset();
  } else if (is_news && has_room(bytes)) {
    writer_->show_open_calls(calls);
    shown_after_ = writer_->batches();
  }
}

/// A call would otherwise seem to hang only because the trace filled up in the middle of it.
void Collector::await_returns() {
  const std::uint64_t deadline = now() + long_call;
  while (writer_->summary().open_calls != 0 && now() < deadline) {
    if (!drain()) ring_->wait(std::chrono::milliseconds(1));
  }
}

void Collector::finish(const Ending& ending) {
  if (is_full_) await_returns();
  ring_->close();
  while (drain()) {
  }
  for (const OpenCall& call : unplaced_calls()) {
    if (!has_room(call.record.size())) continue;
    check_record(call.record, true);
    writer_->add_call(call.record, {call.thread, call.entry});
  }
  const std::string stopped =
      is_full_ ? format("recording stopped at the --max-size of {}", byte_count(max_size_))
               : window_end_.value_or(ending.stopped);
  // After an exec, the status is another program's. Otherwise it is the better witness, since a
  // program may be killed after exit() has begun.
  const Farewell farewell = ring_->farewell();
  const int status = farewell == Farewell::exec ? -1 : ending.wait_status;
  const bool has_exited = status < 0 ? farewell != Farewell::none : WIFEXITED(status);
  // A window that has come to its end lacks nothing, whatever the process does next.
  const bool clean = (window_end_ && !is_full_) || (stopped.empty() && has_exited);
  flatbuffers::FlatBufferBuilder builder;
  const char* reason = stopped.empty() ? nullptr : stopped.c_str();
  writer_->add_note(
      trace::finish_note(builder, fb::CreateEndDirect(builder, status, clean, now(), reason)));
  writer_->finish();
}

}  // namespace urr::capture
