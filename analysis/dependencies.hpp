// The edges of a trace's happens-before graph. Its nodes are the commands, and the calls by which
// a thread learnt that commands had finished. urr's own waits are notes, and so make no edge.
#pragma once

#include <unordered_map>
#include <vector>

#include "trace/records.hpp"

namespace urr::analysis {

/// Whether the function puts work on a queue, be it work that urr cannot replay.
bool is_queued(schema::Function function);

struct Dependency {
  enum class Link : std::uint8_t {
    /// Its event is in the wait list, or was polled.
    event,
    /// It is the command before on an in-order queue, or this step waits for its whole queue.
    queue,
    /// It is the queue's latest barrier.
    barrier,
    /// It is the run before of the same command buffer.
    command_buffer,
    /// It is a wait or a blocking command that had returned. With any other link it is a command.
    host,
  };

  CallId call{};
  std::uint32_t slot = 0;
  Link link{};
};

struct Step {
  CallId call{};
  /// A small number that a later step gets only once nothing more can depend on this one. So a
  /// vector indexed by it can hold what a caller knows of steps, and stays as short as it can.
  std::uint32_t slot = 0;
  bool is_command = false;
  /// Its thread went on only after it: true for a wait, and for a blocking command.
  bool blocks = false;
  /// Zero for a wait for events.
  Handle queue = 0;
  /// For a command: whether its queue is in order, and if so the slot of the command before.
  bool is_in_order = false;
  std::optional<std::uint32_t> previous;
  /// Direct dependencies, each once. What follows from them by transitivity may be left out.
  std::vector<Dependency> after;
};

/// Must see each call in order. A call costs time in proportion to its dependencies.
class Dependencies {
 public:
  /// Null for a call that failed or orders nothing. The step is valid until the next call.
  const Step* add(const trace::Call& call);

  /// The slot of the command that signals this event, if a call has made it.
  std::optional<std::uint32_t> slot_of(Handle event) const;
  /// The slots of a queue's commands that no later one, and no wait, is known to follow.
  std::span<const std::uint32_t> open_on(Handle queue) { return queues_[queue].open; }

 private:
  using Slot = std::uint32_t;
  using Link = Dependency::Link;
  static constexpr Slot none = ~Slot{0};

  struct Queue {
    /// A queue that was not made through UR is taken to be in order.
    bool in_order = true;
    /// The commands that nothing later on this queue, and no wait, is known to follow.
    std::vector<Slot> open;
    Slot barrier = none;
    /// The latest wait that took commands out of `open`.
    Slot wait = none;
  };
  struct Node {
    CallId call{};
    CallId listed_by{};
    std::uint32_t references = 0;
    /// Where it stands among a queue's open commands.
    std::uint32_t position = 0;
    Queue* open_in = nullptr;
  };

  void add_command(const trace::Call& call);
  void add_wait(const trace::Call& call, std::span<const Handle> events, Handle queue);
  void begin(const trace::Call& call, Handle queue);
  void end(const trace::Call& call);
  void follow(Slot slot, Link link);
  void follow_all(Queue& queue);
  void close(Slot slot);
  void hold(Slot& holder, Slot slot);
  void release(Slot slot);

  Step step_;
  std::vector<Node> nodes_;
  std::vector<Slot> free_slots_;
  std::unordered_map<Handle, Queue> queues_;
  /// An event counts until its handle is reused, since references may be held outside UR.
  std::unordered_map<Handle, Slot> events_;
  std::unordered_map<Handle, Slot> last_runs_;
  std::unordered_map<std::uint32_t, Slot> last_waits_;
};

}  // namespace urr::analysis
