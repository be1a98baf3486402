#include "replay/upload_stream.hpp"

#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "support/fast_paths.hpp"

namespace urr::replay {
namespace {

/// The parameter that advances with the source, or none for a call that cannot be split.
Field target_of(Function function) {
  if (function == Function::urEnqueueUSMMemcpy) return Field::pDst;
  return function == Function::urEnqueueMemBufferWrite ? Field::offset : Field::none;
}

}  // namespace

UploadStream::Sizes UploadStream::wanted_sizes() {
  if (fast_path_use(FastPath::uploads) == FastPathUse::all) {
    return {.ring = 8 * page_size, .piece = page_size / 2, .smallest_upload = 1};
  }
  return {.ring = 64 << 20, .piece = 8 << 20, .smallest_upload = 64 << 10, .least_total = 16 << 20};
}

// Whether a word is a pointer is judged from the whole of an upload.
UploadStream::UploadStream(Context& context, Commands& commands)
    : context_(&context),
      commands_(&commands),
      is_on_(takes_fast_path(FastPath::uploads) && !context.addresses.relocates_memory()) {}

UploadStream::~UploadStream() {
  for (std::size_t index = 0; index < placed_; ++index) context_->unpacker.wait(pieces_[index].job);
  if (ring_ == 0) return;
  context_->runtime.call(Function::urUSMFree,
                         {{Field::hContext, ring_context_}, {Field::pMem, ring_}});
}

void UploadStream::foresee(std::span<const Call> records) {
  if (!is_on_) return;
  for (const Call& record : records) {
    if (!record.arguments) {
      if (const fb::Input* input = trace::note_in(record.buffer).body_as_Input()) add_input(*input);
    } else if (!sources_.empty()) {
      if (const auto source = sources_.extract(record.stamp.thread)) plan(record, source.mapped());
    }
  }
}

void UploadStream::add_input(const fb::Input& input) {
  Source& source = sources_[input.thread()];
  const fb::Contents* contents = input.contents();
  source.is_plain = source.is_plain && contents != nullptr && contents->runs()->size() == 1 &&
                    (input.references() == nullptr || input.references()->empty());
  if (!source.is_plain) return;
  const fb::Run& run = *contents->runs()->Get(0);
  if (source.range.empty()) source.range = {run.address(), run.address()};
  source.is_plain = source.range.end == run.address();
  source.range.end = run.address() + run.size();
  std::ranges::copy(trace::extents_of(*contents), std::back_inserter(source.extents));
}

void UploadStream::plan(const Call& call, const Source& source) {
  const Range whole = source.range;
  if (!source.is_plain || whole.size() < sizes_.smallest_upload || call.stamp.failed() ||
      target_of(call.function()) == Field::none) {
    return;
  }
  const std::lock_guard lock(mutex_);
  Address at = whole.begin;
  for (Extent extent : source.extents) {
    while (extent.size != 0) {
      const std::uint64_t filled = (at - whole.begin) % sizes_.piece;
      if (filled == 0) pieces_.push_back({call.id, whole, {at, at}});
      const std::uint64_t count = std::min(extent.size, sizes_.piece - filled);
      pieces_.back().extents.push_back({extent.offset, count});
      pieces_.back().range.end = at += count;
      extent = {extent.offset + count, extent.size - count};
    }
  }
  foreseen_bytes_ += whole.size();
  place_pieces();
}

std::byte* UploadStream::memory_of(const Piece& piece) const {
  return pointer_to(round_up(ring_, page_size) + piece.place % sizes_.ring);
}

void UploadStream::place_pieces() {
  for (; ring_ != 0 && placed_ < pieces_.size(); ++placed_) {
    Piece& piece = pieces_[placed_];
    const std::uint64_t size = piece.range.size();
    // As aligned as it was, and not across the ring's end.
    const std::uint64_t skew = piece.range.begin % page_size;
    piece.place = round_up(next_place_, page_size) + skew;
    if (piece.place % sizes_.ring + size > sizes_.ring) {
      piece.place = round_up(piece.place, sizes_.ring) + skew;
    }
    if (piece.place + size - pieces_.front().place > sizes_.ring) return;
    next_place_ = piece.place + size;
    context_->unpacker.start(piece.job, piece.extents, {memory_of(piece), size});
  }
}

void UploadStream::skip_before(CallId call) {
  while (passed_ < placed_ && pieces_[passed_].call < call) ++passed_;
  // No thread knows those without room. Erasing them would move the others, so they are emptied.
  while (passed_ == placed_ && placed_ < pieces_.size() && pieces_[placed_].call < call) {
    pieces_[placed_++].place = next_place_;
    ++passed_;
  }
}

bool UploadStream::open_ring(Handle context) {
  if (ring_context_ == 0 && context != 0 && foreseen_bytes_ >= sizes_.least_total) {
    ring_context_ = context;
    held_context_ = context_->hold(Function::urContextRetain, Function::urContextRelease,
                                   {Field::hContext, context});
    Address block = 0;
    const Result result =
        context_->runtime.call(Function::urUSMHostAlloc, {{Field::hContext, context},
                                                          {Field::size, sizes_.ring + page_size},
                                                          {Field::ppMem, &block}});
    if (result == ur::result::success) ring_ = block;
  }
  return ring_ != 0 && context == ring_context_;
}

bool UploadStream::takes(const Call& call, Handle queue, const Ranges& reads) {
  if (!is_on_) return false;
  std::unique_lock lock(mutex_);
  skip_before(call.id);
  // Behind a kernel that waits for the host, the ring might never have room again.
  const bool is_taken = passed_ < pieces_.size() && pieces_[passed_].call == call.id &&
                        reads == Ranges(pieces_[passed_].whole) &&
                        !commands_->any_may_wait_for_host() &&
                        open_ring(context_->queue_places[queue].context);
  if (!is_taken) skip_before(CallId{number(call.id) + 1});
  const auto is_spent = [&](Handle event) {
    return event == 0 || runtime::has_finished(context_->runtime, event);
  };
  while (passed_ != 0 && is_spent(pieces_.front().event)) {
    lock.unlock();
    release_oldest();
    lock.lock();
  }
  return is_taken;
}

void UploadStream::release_oldest() {
  std::unique_lock lock(mutex_);
  const Piece& oldest = pieces_.front();
  lock.unlock();
  context_->unpacker.wait(oldest.job);
  if (oldest.event != 0) {
    runtime::release_event(context_->runtime, oldest.event);
  }
  lock.lock();
  pieces_.pop_front();
  --passed_;
  --placed_;
  place_pieces();
}

void UploadStream::wait_for(const Piece& piece) {
  try {
    commands_->wait({.name = {piece.call}, .event = piece.event});
  } catch (const BackendFailure&) {
    // The program did not wait here, so the failure may be an earlier command's.
    context_->board.waits_for_queues = true;
    throw;
  }
}

UploadStream::Piece& UploadStream::next_piece() {
  for (;;) {
    std::unique_lock lock(mutex_);
    place_pieces();
    Piece& next = pieces_[passed_];
    if (passed_ == 0) return next;
    const Piece& oldest = pieces_.front();
    const bool has_room = passed_ < placed_;
    lock.unlock();
    if (oldest.event != 0) {
      if (has_room && !runtime::has_finished(context_->runtime, oldest.event)) return next;
      wait_for(oldest);
    }
    release_oldest();
  }
}

void UploadStream::issue(const Call& call, const Invocation& whole, Command& command) {
  const Field target = target_of(call.function());
  command.times_each_part = true;
  command.submitted = now();
  for (bool is_last = false; !is_last; context_->board.step()) {
    Piece& piece = next_piece();
    context_->unpacker.finish(piece.job);
    whole.set({Field::pSrc, memory_of(piece)});
    if (piece.range == piece.whole) {
      context_->check(commands_->enqueue(whole, command));
    } else {
      Frame frame = whole.frame();
      Native(context_->release, call.function(), frame)
          .set({{target, whole.get(target) + (piece.range.begin - piece.whole.begin)},
                {Field::size, piece.range.size()},
                {info(call.function()).blocking, false}});
      context_->check(commands_->enqueue_part(call, call.function(), frame, command));
    }
    runtime::retain_event(context_->runtime, command.event);
    is_last = piece.range.end == piece.whole.end;
    const std::lock_guard lock(mutex_);
    piece.event = command.event;
    ++passed_;
  }
}

}  // namespace urr::replay
