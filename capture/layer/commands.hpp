#pragma once

#include <unordered_map>

#include "capture/layer/device_writes.hpp"
#include "capture/layer/devices.hpp"
#include "capture/layer/memory.hpp"
#include "capture/layer/pending.hpp"

namespace urr::capture {

struct Queue;
using QueuePointer = std::shared_ptr<Queue>;

struct CommandKey {
  QueuePointer queue;
  CallId call{};
};

/// A command that the program does not yet know to have finished.
struct Command {
  CallId call{};
  /// The layer's own reference.
  Handle event = 0;
  Handle device = 0;
  std::vector<CommandKey> dependencies;
  bool follows_whole_queue = false;
  bool may_wait_for_host = false;
  /// Whether it can be found by its event yet.
  bool is_indexed = false;
  /// Null if it reaches no memory that the layer follows.
  std::shared_ptr<const Access> access;
  /// A kernel may write through pointers that it finds in memory.
  bool may_write_anywhere = false;
  std::shared_ptr<Hold> hold;
  /// The window that it runs in, while that is open.
  const Window* window = nullptr;
};

struct Queue {
  runtime::Place place;
  bool in_order = true;
  /// The flags that the program asked for, where the layer changed them.
  std::optional<std::uint32_t> own_flags;
  int references = 1;
  /// Held from a command's submission until it has its number, so that both orders agree.
  std::mutex submitting;
  Pending<Command> pending;
  CallId last_barrier{};
  /// The first of the commands that cannot be found by their events yet.
  CallId first_unindexed{};
};

/// Unfinished commands and their order. When the program learns that one has finished, so have
/// all before it, and their times and results are recorded. The caller holds the session's lock.
class Commands {
 public:
  Commands(Journal& journal, const runtime::Runtime& runtime, Devices& devices, Memory& memory)
      : journal_(&journal), runtime_(&runtime), devices_(&devices), memory_(&memory) {}

  const QueuePointer& add_queue(Handle handle) {
    return queues_[handle] = std::make_shared<Queue>();
  }
  /// A queue that was not made through UR gets an entry too.
  const QueuePointer& queue(Handle handle);

  void add(const QueuePointer& queue, Command&& command, std::span<const Handle> wait_list,
           Role role);
  Command* find(const CommandKey& key);
  bool holds(Handle event) { return by_event().contains(event); }
  /// Whether an unfinished kernel may be waiting for the host.
  bool any_may_wait_for_host() const { return waiting_ != 0; }

  /// Their events, each with a reference for the caller.
  std::vector<Handle> retain_those_that_may_wait();
  /// The same for all commands, oldest first.
  std::vector<Handle> retain_all();
  /// Forgets the commands that are left. Their events stay retained.
  void abandon();

  std::vector<Command*> unfinished();

  /// Notes that the layer gave up waiting for a command.
  void let_run(Command& command);
  bool any_outlasted_wait() const { return !outlasted_.empty(); }

  void finish(const CommandKey& key, bool awaited_by_urr);
  void finish_events(std::span<const Handle> events, bool awaited_by_urr = false);
  /// The queue's commands up to `last`. Other threads may have added more during the wait.
  void finish_queue(Handle queue, CallId last);
  /// After a free, which blocks on some adapters: asks which commands had finished by its last use.
  void poll_users(const Allocation& allocation);
  /// Collects times before a queue or a context goes. It does nothing while results are awaited,
  /// since a program that never looks at them may have freed their place.
  void poll_all();
  /// After a wait for a whole device: asks which of its commands have finished.
  void poll_device(Handle device);

 private:
  void finish(std::vector<CommandKey> keys, bool awaited_by_urr);
  std::vector<Command> extract(std::vector<CommandKey> keys);
  void poll_oldest(const QueuePointer& queue);
  /// Many commands end before anything asks for one by its event, so they are listed only then.
  const std::unordered_map<Handle, CommandKey>& by_event();

  Journal* journal_;
  const runtime::Runtime* runtime_;
  Devices* devices_;
  Memory* memory_;
  std::unordered_map<Handle, QueuePointer> queues_;
  std::pair<Handle, const QueuePointer*> last_queue_{};
  std::unordered_map<Handle, CommandKey> by_event_;
  std::vector<QueuePointer> unindexed_;
  std::map<CallId, CommandKey> with_access_;
  /// How many may be waiting for the host, and those among them that have an access.
  std::size_t waiting_ = 0;
  std::map<CallId, CommandKey> waiting_with_access_;
  std::unordered_set<CallId> outlasted_;
};

}  // namespace urr::capture
