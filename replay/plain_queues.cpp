#include "replay/plain_queues.hpp"

namespace urr::replay {
namespace {

/// Notes on host-visible memory and on outputs name the kernel that wrote there.
bool has_notes_on_kernels(const trace::Summary& summary) {
  const auto is_called = [&](Function function) {
    return summary.function_calls[static_cast<int>(function)] != 0;
  };
  return summary.process() == nullptr || summary.process()->all_outputs() ||
         std::ranges::any_of(
             std::array{Function::urUSMHostAlloc, Function::urUSMSharedAlloc,
                        Function::urEnqueueUSMHostAllocExp, Function::urEnqueueUSMSharedAllocExp},
             is_called);
}

bool follows_each_command(const Options& options) {
  return options.timing || options.serial || options.keeps_commands || !options.against.empty();
}

}  // namespace

PlainQueues::PlainQueues(Context& context)
    : context_(&context),
      is_on_(!follows_each_command(context.options) &&
             !has_notes_on_kernels(context.reader.summary())) {}

void PlainQueues::add(Handle queue, bool is_in_order) {
  // They are searched at every launch.
  constexpr std::size_t most = 16;
  if (is_on_ && is_in_order && queues_.size() < most) queues_.push_back({queue});
}

void PlainQueues::forget(Handle queue) {
  const auto found = std::ranges::find(queues_, queue, &Queue::handle);
  if (found == queues_.end()) return;
  finish(*found);
  queues_.erase(found);
}

bool PlainQueues::take(Handle queue, CallId launch) {
  const auto found = std::ranges::find(queues_, queue, &Queue::handle);
  if (found == queues_.end()) return false;
  if (found->first_unfinished == CallId::none) found->first_unfinished = launch;
  context_->board.waits_for_queues = true;
  return true;
}

void PlainQueues::finish(Queue& queue) {
  if (queue.first_unfinished == CallId::none) return;
  Board& board = context_->board;
  board.awaited = {std::exchange(queue.first_unfinished, CallId::none)};
  board.step();
  context_->check(context_->runtime.call(Function::urQueueFinish, {{Field::hQueue, queue.handle}}));
  board.awaited = {};
}

void PlainQueues::finish(CallId last) {
  for (Queue& queue : queues_) {
    if (queue.first_unfinished <= last) finish(queue);
  }
}

void PlainQueues::turn_off() {
  finish();
  queues_.clear();
  is_on_ = false;
}

}  // namespace urr::replay
