#pragma once

#include <chrono>

#include "replay/events.hpp"
#include "replay/plain_queues.hpp"
#include "replay/staging.hpp"
#include "support/claims.hpp"

namespace urr::replay {

/// The ordinary host memory of a command.
struct HostMemory {
  std::shared_ptr<Staging> staging;
  Ranges reads;
  Ranges writes;
  /// Between the rows of a download; nothing may write there.
  Ranges padding;
  /// For messages: where a download comes from, and the recorded address of its first byte.
  std::string source;
  Address start = 0;
};

struct Command {
  CommandName name;
  /// Replay's own references. A command that was issued as several has its first's too, or those of
  /// all its parts if the gaps between them are replay's own.
  Handle event = 0;
  std::vector<Handle> earlier_events;
  bool times_each_part = false;
  /// Where its device time is added up, if anywhere.
  Board::Time* time = nullptr;
  /// Its row, if the times of commands are kept, and how far its device's clock is ahead.
  CommandTimes* times = nullptr;
  std::uint64_t clock_offset = 0;
  std::uint64_t submitted = 0;
  bool runs_kernels = false;
  bool may_wait_for_host = false;
  HostMemory host;
  std::uint64_t observations_before = 0;
  /// With another thread running beside it when recorded: whether it changed host-visible memory
  /// now, and whether it left recorded changes unmade.
  bool made_changes = false;
  bool left_changes = false;
};

/// Commands in flight. Replay waits for each where the program knew it to have finished.
class Commands {
 public:
  explicit Commands(Context& context)
      : plain_queues(context), events(context), context_(&context) {}

  /// Issues a call without blocking, with an event. Returns the runtime's result.
  Result enqueue(const Invocation& call, Command& command) const;
  /// Issues a call as the next part of a command, ordered after the parts before. The first part
  /// takes the recorded call's queue and wait list.
  Result enqueue_part(const Call& whole, Function function, Frame& part, Command& command) const;
  /// Keeps a call's ordering, and nothing else of it.
  void enqueue_marker(const Call& call, Command& command) const;
  /// Follows a command that was issued for this call.
  void add(const Call& call, Command command);

  void complete(const fb::Completed& note);
  /// A command in flight or just completed, or null.
  Command* find(CallId call);
  CommandName name_of(CallId call) {
    const Command* command = find(call);
    return command != nullptr ? command->name : CommandName{call};
  }
  /// Where the program did not wait. If it takes long, the earlier commands are waited for one by
  /// one, so that each has its own allowance of time, and one that hangs is named.
  void wait(const Command& command);
  /// Does nothing unless the call's command is in flight.
  void wait_for(CallId call);
  /// Gives all commands in flight time to finish, and returns whether they did.
  bool let_all_finish();
  /// How often the program has learnt that commands had finished.
  std::uint64_t observations() const { return observations_; }
  bool any_may_wait_for_host() const { return may_wait_for_host_ != 0; }
  /// Whether replay can run a command of its own, with no spinning kernel to hold it up.
  bool device_is_free();
  /// Gives kernels up to this call time to finish, and returns whether they did.
  bool let_kernels_finish(CallId last);
  /// Waits for what is left when the trace ends. Returns the first command that will not finish.
  std::optional<CommandName> drain();

  /// Before so many bytes are staged, for a command that will write the ranges. Past a limit, it
  /// waits for the copies whose staging nothing will read, and frees that.
  void make_room(std::uint64_t bytes, const Ranges& overwritten);
  /// Keeps something alive until all commands now in flight have finished.
  void keep_while_in_use(std::shared_ptr<void> resource);

  PlainQueues plain_queues;
  Events events;

 private:
  void wait_alone(const Command& command);
  std::chrono::milliseconds within_timeout(std::chrono::milliseconds limit) const;
  bool wait_at_most(const Command& command, std::chrono::milliseconds limit);
  bool let_finish(CallId& done, CallId last, bool only_kernels);
  void add_device_time(const Command& command) const;
  void retire(Command& command);
  std::uint64_t clock_offset(Handle device);
  void close_completed();

  Context* context_;
  std::map<CallId, Command> pending_;
  /// The notes after a Completed note still refer to its commands.
  std::map<CallId, Command> just_completed_;
  std::deque<std::pair<CallId, std::shared_ptr<void>>> kept_;
  Claims claims_;
  std::uint64_t staged_since_limit_ = 0;
  CallId kernels_finished_up_to_{};
  CallId all_finished_up_to_{};
  CallId stuck_{};
  std::unordered_map<Handle, std::uint64_t> clock_offsets_;
  int may_wait_for_host_ = 0;
  std::uint64_t observations_ = 0;
};

}  // namespace urr::replay
