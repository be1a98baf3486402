#include "reproduce/plan.hpp"

namespace urr::reproduce {
namespace {

using namespace schema;

constexpr std::string_view sets_variables = "may write variables of a selected kernel's program";
constexpr std::string_view runs_beside =
    "ran beside a kept command on the same memory, and their effects cannot be told apart";
constexpr std::string_view feeds_upload = "had not finished downloading what a kept call uploads";
constexpr std::string_view pairs_mapping = "starts or ends a mapping that a kept command uses";
constexpr std::string_view left_no_outputs = "may have written memory that was not recorded";

/// A command that is found to be needed may need others before it, which takes another pass.
constexpr int most_careful_passes = 6;

/// What one pass hands to the next.
struct Findings {
  std::map<CallId, std::string_view> extra;
  /// Memory that a command changed although no pointer was seen to lead there.
  std::map<CallId, std::set<std::uint32_t>> hidden_reach;
  /// Every command with a number in here is kept.
  Ranges stretches;
  bool has_grown = false;
};

bool touches(const std::vector<Part>& parts, const Part& other, bool only_writes) {
  return std::ranges::any_of(parts, [&](const Part& part) {
    return part.memory == other.memory && (part.writes || !only_writes) &&
           !(part.ranges & other.ranges).empty();
  });
}

/// Whether `writer` may change host-visible memory, or any if `anywhere`, that `user` touches.
bool writes_under(const Command& writer, const Command& user, bool anywhere) {
  const auto counts = [&](const Part& part) { return anywhere || is_host_visible(*part.memory); };
  if (writer.writes_where_it_follows && std::ranges::any_of(user.parts, counts)) return true;
  if (writer.writes_where_it_follows && user.follows_pointers) return true;
  return std::ranges::any_of(writer.parts, [&](const Part& part) {
    return part.writes && counts(part) &&
           (user.follows_pointers || touches(user.parts, part, false));
  });
}

class Planner {
 public:
  Planner(const Source& source, const analysis::Selection& selection, bool makes_do,
          Findings& findings)
      : source_(source),
        selection_(&selection),
        makes_do_(makes_do),
        findings_(&findings),
        state_(source) {
    const trace::Summary& summary = source.reader->summary();
    for (const Function function :
         {Function::urEnqueueDeviceGlobalVariableWrite, Function::urEnqueueDeviceGlobalVariableRead,
          Function::urProgramGetGlobalVariablePointer}) {
      names_variables_ |= summary.function_calls[static_cast<int>(function)] != 0;
    }
    if (const fb::Problem* obstacle = summary.obstacle()) obstacle_ = CallId{obstacle->call()};
  }

  bool visit(const trace::Call& call) {
    if (call.id == obstacle_) return false;
    if (call.stamp.failed()) {
      state_.add(call);
      return true;
    }
    objects_.look_at(call);
    const Command* command = state_.add(call);
    bool keeps = selection_->contains(call.id) && call.function() != Function::urEventWait;
    if (command != nullptr) {
      if (!keeps) keeps = is_needed(call, *command);
      follow_mappings(call, keeps);
      follow_variables(*command, keeps);
    }
    objects_.add(call, keeps);
    if (state_.made() != nullptr && !keeps && state_.awaited_downloads().empty()) {
      unused_.insert(state_.made());
    }
    if (command != nullptr && keeps) keep(*command);
    for (const CallId download : std::exchange(objects_.awaited_downloads, {})) {
      need(download, feeds_upload);
    }
    return true;
  }

  void visit(const fb::Note& note, Bytes buffer) {
    const fb::Output* output = note.body_as_Output();
    const fb::Change* change = note.body_as_Change();
    const bool is_by_device = change != nullptr && change->writer() != fb::Writer::host;
    const CallId call{output != nullptr ? output->call() : is_by_device ? change->call() : 0};
    const auto reach = plan.reach.find(call);
    const Memory* memory = reach != plan.reach.end() ? state_.subject_of(note).memory : nullptr;
    if (memory == nullptr || !memory->is_usm() || memory->created > call ||
        std::ranges::count(reach->second, memory->index, &Reach::memory) != 0) {
      state_.add(note, buffer);
      return;
    }
    // The recorder looks at all memory that any pointer has led to, which is more than needed.
    const Pieces before = output != nullptr ? state_.contents(*memory) : Pieces();
    const Ranges changed = state_.add(note, buffer).ranges;
    const auto differs = [&](Range run) {
      return output == nullptr ||
             before.read(*source_.reader, run, state_.fill()) != state_.read(*memory, run);
    };
    if (std::ranges::any_of(changed, differs)) {
      findings_->has_grown |= findings_->hidden_reach[call].insert(memory->index).second;
    }
  }

  void finish() {
    objects_.keep_releases();
    plan.extra = findings_->extra;
  }

  Plan plan;

 private:
  /// For an earlier command.
  void need(CallId call, std::string_view cause) {
    if (plan.reach.contains(call)) return;
    findings_->has_grown |= findings_->extra.emplace(call, cause).second;
  }

  /// For a command that is not selected.
  bool is_needed(const trace::Call& call, const Command& command) {
    auto& extra = findings_->extra;
    const Range here{number(call.id), number(call.id) + 1};
    if (!(findings_->stretches & here).empty()) extra.emplace(call.id, left_no_outputs);
    if (call.function() == Function::urEnqueueMemUnmap) {
      for (const CallId map : mappings_[mapping_of(call)]) {
        if (plan.reach.contains(map)) extra.emplace(call.id, pairs_mapping);
      }
    }
    for (const auto& [id, other] : state_.unsettled()) {
      if (id == call.id || !plan.reach.contains(id)) continue;
      // A kept kernel may be waiting for this one, or the notes give their results as one.
      const bool is_awaited = other->runs_kernels && other->may_wait_for_host;
      if (writes_under(command, *other, is_awaited && other->has_problem) &&
          (is_awaited || writes_under(*other, command, false))) {
        extra.emplace(call.id, runs_beside);
      }
    }
    return extra.contains(call.id);
  }

  static std::pair<Handle, Address> mapping_of(const trace::Call& call) {
    const Record& arguments = call.arguments;
    return {arguments.get(Field::hBuffer) | arguments.get(Field::hMem),
            arguments.get(Field::ppRetMap) | arguments.get(Field::pMappedPtr)};
  }

  /// Nothing says which of two mappings at one address an unmap ends, so it needs both.
  void follow_mappings(const trace::Call& call, bool keeps) {
    const Role role = info(call.function()).role;
    if (role == Role::map) mappings_[mapping_of(call)].push_back(call.id);
    if (role != Role::unmap) return;
    std::vector<CallId>& maps = mappings_[mapping_of(call)];
    for (const CallId map : maps) {
      if (keeps) need(map, pairs_mapping);
    }
    if (!maps.empty()) maps.pop_back();
    if (maps.empty()) mappings_.erase(mapping_of(call));
  }

  /// No note holds a program's variables, so the commands that write them must run again.
  void follow_variables(const Command& command, bool keeps) {
    const auto use = [&](CallId program, bool writes) {
      std::vector<CallId>& writers = variable_writers_[program];
      if (keeps) {
        for (const CallId writer : std::exchange(writers, {})) need(writer, sets_variables);
      } else if (writes) {
        writers.push_back(command.call);
      }
    };
    for (const analysis::Operation& operation : state_.operations()) {
      const analysis::Launch* launch = operation.launch;
      if (launch == nullptr) {
        for (const analysis::Access& access : operation.accesses) {
          if (access.memory->kind != Memory::Kind::device_global) continue;
          use(access.memory->created, access.writes);
          if (keeps && access.writes) add_uploaded_pointers(command, access.memory->created);
        }
      } else if (launch->code->spirv || names_variables_) {
        const spirv::Kernel& facts = launch->code->facts;
        if (facts.may_use_device_globals) use(launch->program, true);
      } else if (keeps) {
        plan.doubts_variables |= has_dropped_launches_.contains(launch->program);
      } else {
        has_dropped_launches_.insert(launch->program);
      }
    }
  }

  void add_uploaded_pointers(const Command& command, CallId program) {
    std::set<const Memory*>& known = objects_.known_to(program);
    state_.find_pointers(state_.input_contents(), Range{0, Memory::unbounded}, known);
    for (const Part& part : command.parts) {
      if (!part.writes) state_.find_pointers(state_.contents(*part.memory), part.ranges, known);
    }
  }

  /// Adds the allocations that a kernel can get to, from its arguments and its program's variables.
  void follow_pointers(Command& command) {
    std::set<const Memory*> found;
    for (const analysis::Operation& operation : state_.operations()) {
      if (operation.launch == nullptr) continue;
      found.merge(std::set(objects_.known_to(operation.launch->program)));
    }
    std::set<const Memory*> whole;
    for (const Part& part : command.parts) {
      if (part.ranges.bytes() == part.memory->size) whole.insert(part.memory);
    }
    for (std::size_t next = 0; next < command.parts.size() || !found.empty(); ++next) {
      for (const Memory* memory : std::exchange(found, {})) {
        if (!memory->is_usm() || !memory->is_live() || !whole.insert(memory).second) continue;
        command.parts.push_back(
            {memory, 0, Range{0, memory->size}, command.writes_where_it_follows});
      }
      if (next >= command.parts.size()) break;
      const Part& part = command.parts[next];
      if (part.memory->kind == Memory::Kind::device_global) continue;
      if (state_.is_known(*part.memory, part.ranges)) {
        state_.find_pointers(state_.contents(*part.memory), part.ranges, found);
      } else if (!std::exchange(command.follows_pointers, false)) {
        continue;
      } else {
        for (const Memory& memory : state_.accesses().memories()) found.insert(&memory);
      }
    }
  }

  void keep(const Command& issued) {
    // With its pointers followed, its parts are all that it touches.
    Command command = issued;
    if (command.follows_pointers) follow_pointers(command);
    command.follows_pointers = command.writes_where_it_follows = false;
    for (const std::uint32_t index : findings_->hidden_reach[command.call]) {
      const Memory& memory = state_.accesses().memories().at(index);
      command.parts.push_back({&memory, 0, Range{0, memory.size}, true});
    }
    for (const analysis::Operation& operation : state_.operations()) {
      if (operation.launch == nullptr) continue;
      const spirv::Kernel& facts = operation.launch->code->facts;
      if (!facts.may_use_device_globals || !facts.may_inspect_addresses) continue;
      for (const Part& part : command.parts) {
        objects_.known_to(operation.launch->program).insert(part.memory);
      }
    }

    std::vector<Reach>& reach = plan.reach[command.call];
    for (const Part& part : command.parts) {
      const Memory& memory = *part.memory;
      reach.push_back({memory.index, part.mem, part.ranges});
      objects_.keep(memory, command.call);
      if (unused_.erase(&memory) != 0 && state_.was_written(memory)) {
        plan.blank.insert(memory.created);
      }
      const CallId since = state_.unknown_since(memory, part.ranges);
      if (since == CallId::none) continue;
      plan.lacks_contents = true;
      const Ranges stretch = Range{number(since), number(command.call)};
      if (!makes_do_ || (stretch - findings_->stretches).empty()) continue;
      findings_->stretches = findings_->stretches | stretch;
      findings_->has_grown = true;
    }
    plan.lacks_contents |= !state_.has_outputs(issued) && command.writes_device_memory();

    for (const CallId download : state_.awaited_downloads()) need(download, feeds_upload);
    for (const auto& [id, other] : state_.unsettled()) {
      const bool is_spinning = other->may_wait_for_host && other->has_problem;
      if (id != command.call && writes_under(*other, command, is_spinning)) need(id, runs_beside);
    }
  }

  Source source_;
  const analysis::Selection* selection_;
  bool makes_do_;
  Findings* findings_;
  State state_;
  Objects objects_{state_, plan.calls};
  CallId obstacle_{};
  bool names_variables_ = false;
  std::map<std::pair<Handle, Address>, std::vector<CallId>> mappings_;
  /// By the call that made the program: those that are not kept so far.
  std::unordered_map<CallId, std::vector<CallId>> variable_writers_;
  std::set<CallId> has_dropped_launches_;
  /// Buffers and images that no kept command has used.
  std::set<const Memory*> unused_;
};

}  // namespace

Plan make_plan(const Source& source, const analysis::Selection& selection, bool makes_do,
               const std::function<void()>& step) {
  const fb::Problem* obstacle = source.reader->summary().obstacle();
  if (obstacle != nullptr && obstacle->call() <= number(selection.last())) {
    throw Unsupported("the trace is not replayable from call {} on ({}){}", obstacle->call(),
                      obstacle->reason()->string_view(),
                      obstacle->call() > 1 ? "; select earlier calls" : "");
  }
  Findings findings;
  for (int pass = 1;; ++pass) {
    Planner planner(source, selection, makes_do, findings);
    for_each_record(source, step, planner);
    if (!std::exchange(findings.has_grown, false)) {
      planner.finish();
      return std::move(planner.plan);
    }
    if (pass == most_careful_passes) {
      findings.stretches = Range{1, number(planner.plan.reach.rbegin()->first)};
    }
  }
}

}  // namespace urr::reproduce
