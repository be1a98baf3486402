#include "analysis/check.hpp"

#include "analysis/races.hpp"
#include "analysis/selection.hpp"
#include "support/text.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Kind = Finding::Kind;

/// Past so many findings, those that differ only in their memory count as one.
constexpr std::size_t most_findings_apart = 100;
constexpr std::size_t most_pairs_weighed = 4;
constexpr std::size_t most_changes = 256;
/// The uses that are kept after one thread has seen them finish, for the sake of other threads.
constexpr std::size_t kept_for_threads = 4;

/// glibc puts a large block 16 bytes into pages of its own, where no driver puts an allocation.
bool looks_like_malloc(Address address) {
  return address % page_size == 16;
}

/// Drivers take smaller blocks from malloc's heap, where one may start a page by chance.
bool has_own_pages(const Memory& usm) {
  return usm.address % page_size == 0 && usm.size >= 2 * page_size;
}

/// How sure it is that a command which names freed memory uses it.
enum class LateUse : std::uint8_t { certain, presumed, possible };

constexpr std::string_view malloc_may_own_it =
    "The address is that of freed memory, unless malloc has handed it out again.";

bool is_within_ordinary_memory(const Operation& operation) {
  return std::ranges::all_of(operation.accesses, [](const Access& side) {
    return side.memory->kind == Memory::Kind::ordinary;
  });
}

std::string_view action_of(const Region& region) {
  if (region.is_use_assumed || region.is_write_assumed)
    return region.writes ? "may write" : "may read";
  if (region.is_atomic) return region.writes ? "writes atomically" : "reads atomically";
  return region.writes ? "writes" : "reads";
}

Party party_of(const Actor& actor, std::string_view action, std::int32_t argument = -1) {
  return {.call = actor.call,
          .appended_by = actor.appended_by,
          .function = actor.function,
          .kernel = actor.code != nullptr ? actor.code->name : "",
          .queue = actor.queue != 0 ? format("queue#{}", actor.queue) : "",
          .thread = actor.thread,
          .argument = argument >= 0 ? std::optional<std::uint32_t>(argument) : std::nullopt,
          .action = action};
}

Party party_of(const Use& use) {
  const bool frees = info(use.actor.function).role == Role::free;
  return party_of(use.actor, frees ? "frees" : action_of(use.region), use.region.argument);
}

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
      weigh_outputs();
    } catch (const trace::Damaged& error) {
      report_.incompleteness = error.what();
    }
    if (!cursor.damage().empty()) report_.incompleteness = cursor.damage();
    if (report_.incompleteness.empty()) report_.incompleteness = reader_->incompleteness();
    if (report_.incompleteness.empty() && !origins_.is_extract()) add_leaks();
    doubt_presumed_uses();

    for (Group& group : groups_) report_.findings.push_back(std::move(group.finding));
    std::ranges::stable_sort(report_.findings, {}, &Finding::kind);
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
  struct Group {
    Finding finding;
    /// The first few, where recorded outputs might change the verdict.
    std::vector<std::tuple<Conflict, Use, Use>> pairs;
  };
  /// The kind and the grounds, the kernels or functions, and the memory.
  using GroupKey = std::tuple<Kind, int, std::uint64_t, std::uint64_t, const Memory*>;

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
    add_strays(operation, actor, true);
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
      case Function::urMemRelease: return check_is_held(call);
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
    if (!regions_.strays.empty()) add_strays(operation, actor, was_cut_short_);
    const auto is_dismissed = [&](const Regions::Stray& stray) {
      return stray.access->freed != nullptr && !late_use_of(operation, stray, false);
    };
    if (operation.launch == nullptr && operation.accesses.size() == 2 &&
        is_within_ordinary_memory(operation) &&
        std::ranges::all_of(regions_.strays, is_dismissed)) {
      copies_ordinary_memory_ = true;
    }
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
    const Kind kind = conflict->is_race() ? (frees ? Kind::free_in_use : Kind::race)
                      : frees             ? Kind::possible_use_after_free
                                          : Kind::possible_race;
    const auto [group, is_new] =
        group_of(kind, static_cast<int>(conflict->grounds), first.actor, second.actor, memory);
    if (is_new) describe(group->finding, *conflict, first, second);
    if (!frees && conflict->depends_on_outputs() && group->pairs.size() < most_pairs_weighed) {
      group->pairs.emplace_back(*conflict, first, second);
    }
    return !is_new;
  }

  static void describe(Finding& finding, Conflict conflict, const Use& first, const Use& second) {
    finding.parties = {party_of(first), party_of(second)};
    finding.memory = first.region.memory->name();
    finding.offset = conflict.bytes.begin;
    finding.bytes = conflict.bytes.size();
    finding.reason = finding.kind == Kind::free_in_use
                         ? "The program had not waited for the command when it freed the memory. "
                           "Only some adapters wait in its place."
                         : explain(conflict.grounds);
  }

  std::pair<Group*, bool> group_of(Kind kind, int grounds, const Actor& first, const Actor& second,
                                   const Memory* memory) {
    const auto site = [](const Actor& actor) {
      return actor.code != nullptr ? address_of(actor.code) : static_cast<Address>(actor.function);
    };
    GroupKey key{kind, grounds, std::min(site(first), site(second)),
                 std::max(site(first), site(second)), memory};
    if (groups_.size() >= most_findings_apart && !by_key_.contains(key)) {
      std::get<const Memory*>(key) = nullptr;
    }
    Cases& cases = by_key_[key];
    const bool is_new = cases.group == nullptr;
    const std::array calls{first.call, first.appended_by, second.call, second.appended_by};
    if (is_new) {
      cases.group = &groups_.emplace_back(Finding{kind});
    } else if (calls != cases.latest) {
      ++cases.group->finding.count;
    }
    cases.latest = calls;
    return {cases.group, is_new};
  }

  void add_free(const trace::Call& call, const Moment& now) {
    const Address address = call.arguments.get(Field::pMem);
    const Memory* memory = accesses_.find(address);
    if (memory == nullptr || memory->address != address || !memory->is_usm()) return;
    const Actor actor = actor_of(call);
    if (!memory->is_live()) return add_late_use(LateUse::certain, *memory, actor, "frees");
    if (call.stamp.failed() || memory->index >= histories_.size()) return;
    const Region whole{
        .memory = memory, .box = {.width = memory->size}, .end = memory->size, .writes = true};
    compare({whole, actor}, now, {});
    histories_[memory->index].reset();
    // Where a free waits, what follows is in order, and one fault should make one finding.
    for (const Tick tick : std::exchange(blocked_by_free_, {})) supposed_.add(tick);
  }

  void check_is_held(const trace::Call& call) {
    const Memory* memory = accesses_.find_mem(call.arguments.get(Field::hMem)).first;
    if (memory == nullptr || memory->is_live()) return;
    add_late_use(LateUse::certain, *memory, actor_of(call),
                 call.function() == Function::urMemRetain ? "retains" : "frees");
  }

  void add_late_use(LateUse use, const Memory& memory, const Actor& actor, std::string_view action,
                    std::int32_t argument = -1) {
    const Kind kind =
        use == LateUse::possible ? Kind::possible_use_after_free : Kind::use_after_free;
    if (use == LateUse::possible && actor.code == nullptr) used_as_ordinary_.insert(&memory);
    const auto [group, is_new] = group_of(kind, static_cast<int>(use), {}, actor, &memory);
    if (!is_new) return;
    const Function freeing = memory.is_usm() ? Function::urUSMFree : Function::urMemRelease;
    group->finding = {kind, {party_of(actor, action, argument)}, memory.name(), 0, memory.size};
    if (!memory.is_live()) {
      auto& parties = group->finding.parties;
      parties.insert(parties.begin(),
                     {.call = memory.freed, .function = freeing, .action = "frees"});
    }
    if (use == LateUse::certain) {
      group->finding.reason = "The memory was freed before this use.";
    } else if (use == LateUse::presumed) {
      group->finding.reason =
          "The memory was freed before this use. Had malloc handed it out again, this would be a "
          "copy within ordinary memory, which the program makes nowhere else.";
      presumed_uses_.emplace_back(&group->finding, &memory);
    } else {
      group->finding.reason = actor.code != nullptr
                                  ? "The kernel is given freed memory, but may not use it."
                                  : malloc_may_own_it;
    }
  }

  void doubt_presumed_uses() {
    for (const auto& [finding, memory] : presumed_uses_) {
      if (!copies_ordinary_memory_ && !used_as_ordinary_.contains(memory)) continue;
      finding->kind = Kind::possible_use_after_free;
      finding->reason = malloc_may_own_it;
    }
  }

  /// `has_failed` also holds for a call in which the program died.
  void add_strays(const Operation& operation, const Actor& actor, bool has_failed) {
    for (const Regions::Stray& stray : regions_.strays) {
      const Access& access = *stray.access;
      const std::int32_t argument =
          access.is_known() || access.route == Access::Route::device_global ? -1 : access.argument;
      const std::string_view action = stray.writes ? "writes" : "reads";
      if (access.freed != nullptr) {
        if (const auto use = late_use_of(operation, stray, has_failed)) {
          add_late_use(*use, *access.freed, actor, stray.is_used ? action : "may use", argument);
        }
        continue;
      }
      const Kind kind = access.is_known() ? Kind::out_of_range : Kind::possible_out_of_range;
      const auto [group, is_new] = group_of(kind, 0, {}, actor, access.memory);
      if (!is_new) continue;
      const Range part =
          access.mem != 0 ? accesses_.find_mem(access.mem).second : Range{0, access.memory->size};
      std::string reason = format("It has only {}.", counted(part.size(), "byte"));
      if (access.memory->kind == Memory::Kind::image) {
        reason = "The region does not lie within the image.";
      } else if (part.size() != access.memory->size) {
        reason = format("The sub-buffer has only bytes {} to {}.", part.begin, part.end - 1);
      }
      if (!access.is_known()) reason += " The kernel's index arithmetic leads outside.";
      group->finding = {kind,
                        {party_of(actor, action, argument)},
                        access.memory->name(),
                        stray.first,
                        static_cast<std::uint64_t>(stray.end - stray.first),
                        reason};
    }
  }

  /// The address of freed USM may be ordinary memory by now, which a copy may well use.
  static std::optional<LateUse> late_use_of(const Operation& operation, const Regions::Stray& stray,
                                            bool has_failed) {
    const Access& access = *stray.access;
    const Memory& freed = *access.freed;
    const Address address = access.box.start;
    if (access.mem != 0) return LateUse::certain;
    if (address != freed.address && looks_like_malloc(address)) return std::nullopt;
    if (!access.is_known()) return stray.is_used ? LateUse::certain : LateUse::possible;
    if (address != freed.address && access.hull().end > freed.address + freed.size) {
      return std::nullopt;
    }
    const bool is_its_start = address == freed.address;
    if (has_failed || (is_its_start && has_own_pages(freed))) return LateUse::certain;
    // Few programs ask a queue to copy within ordinary memory, so that needs the freed side.
    const bool needs_it = is_within_ordinary_memory(operation);
    return needs_it && (is_its_start || has_own_pages(freed)) ? LateUse::presumed
                                                              : LateUse::possible;
  }

  void weigh_outputs() {
    const fb::Process* process = reader_->summary().process();
    const bool has_all_outputs = process != nullptr && process->all_outputs();
    Changes changes;
    for (const Group& group : groups_) {
      for (const auto& [conflict, first, second] : group.pairs) {
        const Memory& memory = *first.region.memory;
        const bool is_host_visible = memory.is_usm() && memory.kind != Memory::Kind::device_usm;
        if ((!has_all_outputs && !is_host_visible) || changes.size() >= most_changes) continue;
        for (const Use* use : {&first, &second}) changes[{use->actor.call, memory.created}];
      }
    }
    if (changes.empty()) return;
    find_changes(*reader_, changes);
    for (Group& group : groups_) {
      std::optional<Conflict> worst;
      for (const auto& [conflict, first, second] : group.pairs) {
        const Conflict weighed = reconsider(conflict, first, second, changes);
        if (worst && worst->grounds <= weighed.grounds) continue;
        worst = weighed;
        group.finding.kind = weighed.is_race() ? Kind::race : Kind::possible_race;
        describe(group.finding, weighed, first, second);
      }
    }
  }

  void add_leaks() {
    std::size_t listed = 0;
    for (const Memory& memory : accesses_.memories()) {
      if (!memory.is_live() || memory.number == 0) continue;
      if (++listed > most_findings_apart) {
        ++groups_.back().finding.count;
        continue;
      }
      groups_.emplace_back(
          Finding{Kind::leak,
                  {{.call = memory.created, .function = memory.created_by, .action = "allocates"}},
                  memory.name(),
                  0,
                  memory.size != Memory::unbounded ? memory.size : 0,
                  memory.is_usm() ? "It was never freed." : "It was never released."});
    }
  }

  struct Cases {
    Group* group = nullptr;
    /// Two commands may conflict in several regions, and yet count once.
    std::array<CallId, 4> latest{};
  };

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
  bool copies_ordinary_memory_ = false;
  bool has_met_binary_ = false;
  bool has_assumed_order_ = false;
  bool was_cut_short_ = false;
  Origins origins_;

  CheckReport report_;
  std::deque<Group> groups_;
  std::map<GroupKey, Cases> by_key_;
  std::vector<std::pair<Finding*, const Memory*>> presumed_uses_;
  /// Freed USM whose address some copy uses as it would use ordinary memory.
  std::set<const Memory*> used_as_ordinary_;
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
