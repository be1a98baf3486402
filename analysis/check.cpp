#include "analysis/check.hpp"

#include "analysis/misuse.hpp"
#include "analysis/selection.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

/// The uses that are kept after one thread has seen them finish, for the sake of other threads.
constexpr std::size_t kept_for_threads = 4;

class Checker {
 public:
  explicit Checker(trace::Reader& reader) : reader_(&reader), accesses_(reader) {}

  CheckReport run() {
    if (reader_->summary().threads > 1) find_last_calls();
    trace::Cursor cursor(*reader_);
    try {
      while (cursor.next()) {
        if (const trace::Call* call = cursor.call()) {
          add(*call);
        } else {
          add(*cursor.note());
        }
      }
      findings_.weigh_outputs(*reader_);
    } catch (const trace::Damaged& error) {
      report_.incompleteness = error.what();
    }
    if (!cursor.damage().empty()) report_.incompleteness = cursor.damage();
    if (report_.incompleteness.empty()) report_.incompleteness = reader_->incompleteness();
    if (report_.incompleteness.empty() && !origins_.is_extract()) misuse_.add_leaks();
    misuse_.doubt_presumed_uses();
    report_.findings = findings_.take();
    return std::move(report_);
  }

 private:
  struct Queue {
    std::uint32_t number = 0;
    bool has_native_users = false;
  };
  struct Thread {
    CallId last_call{};
    bool has_begun = false;
    /// What it knows if the first thread started it, or for that one, if it joined the others.
    Clock assumed;
  };

  void find_last_calls() {
    for (trace::Cursor cursor(*reader_); cursor.next();) {
      if (const trace::Call* call = cursor.call())
        threads_[call->stamp.thread].last_call = call->id;
    }
  }

  void add(const fb::Note& note) {
    origins_.add(note);
    const fb::Process* process = note.body_as_Process();
    if (process != nullptr && process->no_data() && reader_->summary().inspects_addresses) {
      note_gap(CallId{1},
               "the trace was recorded with --no-data, so what kernels reach through "
               "pointers in memory is unknown");
    }
    accesses_.add(note);
  }

  void add(const trace::Call& call) {
    const Role role = info(call.function()).role;
    Thread* thread = threads_.empty() ? nullptr : &threads_[call.stamp.thread];
    if (thread != nullptr && !std::exchange(thread->has_begun, true))
      thread->assumed.add(ordering_.known_to(1));
    // At a window's end, urr reads variables after a wait of its own, which is no edge.
    const bool is_added = origins_.take() == CallId::none && origins_.is_extract();
    if (role == Role::set_argument ||
        (is_added && call.function() == Function::urEnqueueDeviceGlobalVariableRead)) {
      accesses_.add(call);
    } else if (call.stamp.failed()) {
      add_failure(call, role);
    } else {
      add_success(call, role);
    }
    if (thread != nullptr && thread->last_call == call.id)
      threads_[1].assumed.add(ordering_.known_to(call.stamp.thread));
  }

  Actor actor_of(const trace::Call& call) {
    const Handle queue = call.arguments.get(Field::hQueue);
    return {.call = call.id,
            .thread = call.stamp.thread,
            .queue = queue != 0 ? queues_[queue].number : 0,
            .function = call.function()};
  }

  /// The driver may have refused a call for the very fault that is looked for.
  void add_failure(const trace::Call& call, Role role) {
    if (role == Role::free) add_free(call, Moment());
    if (!is_queued(call.function()) && role != Role::append) return;
    const Operation& operation = accesses_.attempted(call);
    Actor actor = actor_of(call);
    actor.code = operation.launch != nullptr ? operation.launch->code : nullptr;
    regions_.find(operation);
    misuse_.add_strays(operation, regions_.strays, actor, true);
  }

  void add_success(const trace::Call& call, Role role) {
    const Step* step = dependencies_.add(call);
    const Moment* now = step != nullptr ? &ordering_.add(*step, call.stamp.thread) : nullptr;
    if (role == Role::free) {
      add_free(call, now != nullptr ? *now : ordering_.known_to(call.stamp.thread));
    }
    if (step == nullptr) add_other(call);
    if (step != nullptr && !threads_.empty()) note_hand_over(*step, *now, call.stamp.thread);
    const std::span<const Operation> operations = accesses_.add(call);
    if (step == nullptr || !step->is_command) {
      if (call.function() == Function::urMemRelease)
        forget_if_freed(call.arguments.get(Field::hMem));
      return;
    }

    const Queue& queue = queues_[step->queue];
    const Actor actor{call.id, {}, nullptr, call.stamp.thread, queue.number, call.function()};
    was_cut_short_ = !call.stamp.result;
    if (role == Role::run_graph) {
      add_command_buffer(operations, actor, *now);
    } else {
      add_operation(operations.front(), actor, *now, ordering_.causes());
    }
    if (step->blocks) ordering_.return_to(call.stamp.thread);
    if (queue.has_native_users) suppose_seen(step->slot);
  }

  /// A thread that waits for another's event, as a host task's does, waits on that one's behalf.
  void note_hand_over(const Step& step, const Moment& now, std::uint32_t thread) {
    if (step.slot >= submitters_.size()) submitters_.resize(step.slot + 1);
    submitters_[step.slot] = thread;
    const auto is_foreign = [&](const Dependency& cause) {
      return cause.link == Dependency::Link::event && submitters_[cause.slot] != thread;
    };
    if (!step.is_command && std::ranges::any_of(step.after, is_foreign)) handed_over_.add(now);
  }

  void add_other(const trace::Call& call) {
    const Record& record = call.arguments;
    const auto suppose_event_seen = [&] {
      if (const auto slot = dependencies_.slot_of(record.get(Field::hEvent))) suppose_seen(*slot);
    };
    switch (call.function()) {
      case Function::urEventRelease: return;
      case Function::urEventGetProfilingInfo:
        if (record.get(Field::propName) < ur::profiling_info::command_end) return;
        [[fallthrough]];
      case Function::urEventSetCallback:
      case Function::urEventGetNativeHandle: return suppose_event_seen();
      case Function::urQueueCreate:
      case Function::urQueueCreateWithNativeHandle:
        queue_devices_.push_back(record.get(Field::hDevice));
        has_many_devices_ = has_many_devices_ || queue_devices_.back() != queue_devices_[1];
        queues_[record.get(Field::phQueue)] = {
            static_cast<std::uint32_t>(queue_devices_.size() - 1),
            call.function() != Function::urQueueCreate};
        break;
      case Function::urQueueGetNativeHandle:
        queues_[record.get(Field::hQueue)].has_native_users = true;
        for (const std::uint32_t slot : dependencies_.open_on(record.get(Field::hQueue))) {
          suppose_seen(slot);
        }
        break;
      case Function::urMemRetain:
      case Function::urMemRelease:
        return misuse_.check_is_held(record.get(Field::hMem), actor_of(call));
      default: break;
    }
    const FunctionInfo& about = info(call.function());
    if (about.function_class == FunctionClass::unreplayable)
      note_unseen_work(call.id, call.function());
  }

  void suppose_seen(std::uint32_t slot) { supposed_.add(ordering_.moment_of(slot)); }

  void note_unseen_work(CallId call, Function function) {
    note_gap(call, format("{}: {}", name_of(function), info(function).reason));
  }

  void note_gap(CallId call, std::string reason) {
    if (gaps_.insert(reason).second) report_.unchecked.push_back({call, std::move(reason)});
  }

  void add_command_buffer(std::span<const Operation> operations, Actor actor, const Moment& start) {
    std::vector<Moment> moments;
    moments.reserve(operations.size());
    std::vector<const Moment*> causes;
    for (const Operation& operation : operations) {
      causes.assign(operation.after.empty() ? 1 : 0, &start);
      for (const std::uint32_t place : operation.after) causes.push_back(&moments[place]);
      actor.appended_by = operation.call;
      actor.function = operation.function;
      add_operation(operation, actor, moments.emplace_back(ordering_.after(causes)), causes);
    }
    causes.assign(1, &start);
    for (const Moment& moment : moments) causes.push_back(&moment);
    ordering_.prolong(ordering_.after(causes));
  }

  void add_operation(const Operation& operation, Actor actor, const Moment& now,
                     std::span<const Moment* const> causes) {
    ++report_.commands;
    if (operation.is_opaque) note_unseen_work(actor.call, operation.function);
    if (operation.launch != nullptr) {
      actor.code = operation.launch->code;
      if (!actor.code->spirv && !std::exchange(has_met_binary_, true)) {
        note_gap(actor.call,
                 "a kernel has no SPIR-V, so only recorded outputs show what it writes");
      }
    }
    regions_.find(operation);
    misuse_.add_command(operation, regions_.strays, actor, was_cut_short_);
    if (regions_.follows_too_many) {
      note_gap(actor.call, format("a kernel can reach more than {} allocations through pointers in "
                                  "memory; only the nearest are checked",
                                  Regions::most_followed));
    }
    for (const Region& region : regions_.regions) compare({region, actor, now.tick}, now, causes);
    for (const Region& region : regions_.regions) {
      history_of(*region.memory)
          .add({region, actor, now.tick}, now, ordering_, threads_.empty() ? 0 : kept_for_threads);
    }
  }

  History& history_of(const Memory& memory) {
    if (memory.index >= histories_.size()) histories_.resize(memory.index + 1);
    std::unique_ptr<History>& history = histories_[memory.index];
    if (!history) history = std::make_unique<History>();
    return *history;
  }

  void forget_if_freed(Handle mem) {
    const Memory* memory = accesses_.find_mem(mem).first;
    if (memory != nullptr && !memory->is_live() && memory->index < histories_.size()) {
      histories_[memory->index].reset();
    }
  }

  void compare(const Use& use, const Moment& now, std::span<const Moment* const> causes) {
    history_of(*use.region.memory)
        .compare(use.region, use.actor, now, causes, has_many_devices_,
                 [this, &use](const Use& earlier) { return add_pair(earlier, use); });
  }

  /// Returns whether the pair says nothing new.
  bool add_pair(const Use& first, const Use& second) {
    auto conflict = judge(first, second,
                          queue_devices_[first.actor.queue] == queue_devices_[second.actor.queue]);
    if (!conflict) return false;
    const Memory* memory = first.region.memory;
    const bool frees = info(second.actor.function).role == Role::free;
    if (ordering_.was_seen(first.tick)) {
      // malloc hands one thread what another has freed.
      if (memory->kind == Memory::Kind::ordinary) return false;
      if (handed_over_.covers(first.tick) ||
          threads_[second.actor.thread].assumed.covers(first.tick)) {
        if (!std::exchange(has_assumed_order_, true)) {
          note_gap(second.actor.call,
                   "its order rests on another thread's wait; the threads are taken to "
                   "synchronise, as at a start, a join or a host task");
        }
        return false;
      }
      conflict->grounds = Grounds::other_thread_waited;
    } else if (supposed_.covers(first.tick)) {
      conflict->grounds = Grounds::may_have_waited_unseen;
    } else if (frees) {
      conflict->grounds =
          first.region.is_use_assumed ? Grounds::use_is_assumed : Grounds::same_bytes;
      blocked_by_free_.push_back(first.tick);
    }
    return !findings_.add_conflict(*conflict, first, second);
  }

  void add_free(const trace::Call& call, const Moment& now) {
    const Address address = call.arguments.get(Field::pMem);
    const Memory* memory = accesses_.find(address);
    if (memory == nullptr || memory->address != address || !memory->is_usm()) return;
    const Actor actor = actor_of(call);
    if (!memory->is_live()) return misuse_.add_late_use(LateUse::certain, *memory, actor, "frees");
    if (call.stamp.failed() || memory->index >= histories_.size()) return;
    const Region whole{
        .memory = memory, .box = {.width = memory->size}, .end = memory->size, .writes = true};
    compare({whole, actor}, now, {});
    histories_[memory->index].reset();
    // Where a free waits, what follows is in order, and one fault should make one finding.
    for (const Tick tick : std::exchange(blocked_by_free_, {})) supposed_.add(tick);
  }

  trace::Reader* reader_;
  Dependencies dependencies_;
  Accesses accesses_;
  Ordering ordering_;
  Regions regions_{accesses_};
  std::vector<std::unique_ptr<History>> histories_;
  /// What the program may have waited for in a way that UR does not show.
  Clock supposed_;
  /// What threads have waited for on behalf of others, and the thread of the step in each slot.
  Clock handed_over_;
  std::vector<std::uint32_t> submitters_;
  std::vector<Tick> blocked_by_free_;
  std::unordered_map<Handle, Queue> queues_;
  /// By the queue's number.
  std::vector<Handle> queue_devices_{0};
  /// Empty for a program with one thread.
  std::unordered_map<std::uint32_t, Thread> threads_;
  bool has_many_devices_ = false;
  bool has_met_binary_ = false;
  bool has_assumed_order_ = false;
  bool was_cut_short_ = false;
  Origins origins_;

  Findings findings_;
  Misuse misuse_{accesses_, findings_};
  CheckReport report_;
  std::set<std::string> gaps_;
};

}  // namespace

std::string_view name_of(Finding::Kind kind) {
  constexpr std::array names = {
      "race",          "use_after_free",          "free_in_use",           "out_of_range",
      "possible_race", "possible_use_after_free", "possible_out_of_range", "leak"};
  return names.at(static_cast<std::size_t>(kind));
}

CheckReport check(trace::Reader& reader) {
  return Checker(reader).run();
}

}  // namespace urr::analysis
