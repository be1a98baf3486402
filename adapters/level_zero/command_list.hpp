// Immediate command lists, and the events that put their commands in order.
//
// A list of version 1.4 may run its commands in any order and cannot be waited for. So each command
// signals an event, and waits for that of the one before. An event is used again only when its
// command, and every command that waits for it, has ended.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "adapters/level_zero/device.hpp"

namespace urr::adapters::level_zero {

/// A context's events of one kind. It adds pools as needed, and outlives what it lends.
class EventPool {
 public:
  EventPool(ze_context_handle_t context, std::vector<ze_device_handle_t> devices, bool timed);

  /// The event is not signalled.
  ze_event_handle_t lend();
  void take_back(ze_event_handle_t event);

  const bool is_timed;

 private:
  ze_context_handle_t context_;
  std::vector<ze_device_handle_t> devices_;

  std::mutex mutex_;
  std::vector<Owned<ze_event_pool_handle_t>> pools_;
  std::vector<Owned<ze_event_handle_t>> events_;
  std::vector<ze_event_handle_t> spare_;
};

/// One command's event, and when the command ran.
class Event {
 public:
  Event(EventPool& pool, std::shared_ptr<Clock> timer)
      : id(pool.lend()), clock(std::move(timer)), pool_(pool) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { pool_.take_back(id); }

  ze_event_handle_t id;
  /// Null unless the command is timed.
  const std::shared_ptr<Clock> clock;

  std::atomic<bool> has_ended = false;
  Ticks submitted = 0;
  Ticks started = 0;
  /// Until the command has ended, the latest time at which it was seen not to have.
  std::atomic<Ticks> ended = 0;

 private:
  EventPool& pool_;
};
using EventPtr = std::shared_ptr<Event>;

/// The arguments that every append function ends with, and the list that it starts with.
struct Place {
  ze_command_list_handle_t list;
  ze_event_handle_t signal;
  std::uint32_t wait_count;
  ze_event_handle_t* waits;
};

/// Must be idle when it is destroyed. One thread at a time may append, and any may wait.
class CommandList {
 public:
  CommandList(ze_context_handle_t context, const Device& device, EventPool& events);

  /// `write` appends the command. Only one that `takes_time` has a start apart from its end.
  EventPtr append(std::vector<EventPtr> waits, bool takes_time,
                  const std::function<void(const Place&)>& write);

  /// Notes which commands have ended. Returns the last one that has not, or null.
  EventPtr collect();
  /// For an event of this list.
  void wait(const Event& event);
  void finish();

 private:
  struct Pending {
    EventPtr event;
    std::vector<EventPtr> waits;
    bool takes_time;
  };

  void read_times(const Pending& command) const;

  EventPool& events_;
  std::shared_ptr<Clock> clock_;
  Owned<ze_command_list_handle_t> list_;

  std::mutex mutex_;
  std::deque<Pending> pending_;
};

}  // namespace urr::adapters::level_zero
