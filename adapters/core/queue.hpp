// Queues and events. A queue is made of in-order streams: one, or several if it is out of order.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <vector>

#include "adapters/core/context.hpp"
#include "adapters/core/steps.hpp"

namespace urr::adapters {

/// What every enqueue function says about a command's place among the others.
struct Order {
  ur_command_t type;
  std::uint32_t wait_count = 0;
  const ur_event_handle_t* waits = nullptr;
  ur_event_handle_t* event = nullptr;
  bool blocking = false;
};

class Queue : public Handle<Queue, ur_queue_handle_t> {
 public:
  Queue(Context& owner, Device& target, ur_queue_flags_t queue_flags);
  ~Queue() override;

  /// Throws if submit() would refuse the wait list.
  void check(const Order& order) const;

  /// Runs the commands one after another, as one UR command. Barriers, and markers that wait for
  /// all earlier commands, are told by the order's type.
  void submit(const Order& order, std::span<const backend::Command> commands);
  void submit(const Order& order, const backend::Command& command) { submit(order, {&command, 1}); }

  void finish();
  bool empty();
  /// Frees the stream of a command that has ended for the next, where there is a choice.
  void note_ended(const backend::SignalPtr& command);

  /// Adds signals that are all complete once everything submitted so far is.
  void add_last_commands(std::vector<backend::SignalPtr>& signals);

  const Ref<Context> context;
  const Ref<Device> device;
  const ur_queue_flags_t flags;

 private:
  struct Lane {
    std::unique_ptr<backend::Stream> stream;
    /// Of the last command, if that has one.
    backend::SignalPtr last;
    std::uint64_t submitted = 0;
    /// How many commands are known to have ended.
    std::uint64_t finished = 0;
    std::uint64_t barriers_passed = 0;
  };

  // CUDA has 8 hardware queues by default, so more streams would not run side by side.
  static constexpr std::size_t out_of_order_lanes = 8;

  bool in_order() const { return !(flags & UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE); }
  bool profiles() const { return flags & UR_QUEUE_FLAG_PROFILING_ENABLE; }
  Lane& choose_lane(const Order& order);
  void gather_waits(const Order& order, Lane& lane);
  static const backend::SignalPtr& last_signal(Lane& lane);

  std::mutex mutex_;
  /// The extra lane is timed, for timestamps on a queue that does not profile.
  std::array<Lane, out_of_order_lanes + 1> lanes_;
  std::size_t next_lane_ = 0;
  backend::SignalPtr barrier_;
  std::uint64_t barriers_ = 0;

  // Kept between calls, so that a launch allocates nothing.
  Steps steps_;
  std::vector<backend::Signal*> waits_;
};

class Event : public Handle<Event, ur_event_handle_t> {
 public:
  Event(Queue& owner, ur_command_t command, const backend::Stream* on,
        backend::SignalPtr first_step, backend::SignalPtr last_step)
      : queue(&owner),
        type(command),
        stream(on),
        first(std::move(first_step)),
        last(std::move(last_step)) {}

  const Ref<Queue> queue;
  const ur_command_t type;
  const backend::Stream* const stream;
  /// Null unless the command is timed.
  const backend::SignalPtr first;
  const backend::SignalPtr last;
};

}  // namespace urr::adapters
