#include "reproduce/cut.hpp"

#include <ranges>

#include "analysis/dependencies.hpp"
#include "replay/contents.hpp"
#include "reproduce/note_writer.hpp"
#include "support/text.hpp"
#include "trace/completions.hpp"
#include "trace/edited_call.hpp"

namespace urr::reproduce {
namespace {

using namespace schema;

bool is_found_by_query(HandleType type) {
  return type == HandleType::device || type == HandleType::platform ||
         type == HandleType::adapter || type == HandleType::loader_config;
}

class Cutter {
 public:
  Cutter(const Source& source, const analysis::Selection& selection, const Plan& plan,
         const Provenance& provenance, trace::Writer& writer)
      : source_(source),
        selection_(&selection),
        plan_(&plan),
        provenance_(&provenance),
        writer_(&writer),
        last_(std::max(plan.calls.last(), selection.last())) {
    if (const fb::Process* process = source.reader->summary().process()) {
      notes_.add_process(*process);
    }
    for (const std::string& caveat : provenance.caveats) {
      notes_.add_problem(fb::Severity::caveat, CallId::none, caveat);
    }
    for (const std::string& doubt : provenance.doubts) {
      notes_.add_problem(fb::Severity::unchecked, CallId::none, doubt);
    }
  }

  bool visit(const trace::Call& call) {
    if (call.id > last_ && unfinished_.empty() && !has_just_completed_) return false;
    const Command* command = state_.add(call);
    const bool orders =
        dependencies_.add(call) != nullptr || call.function() == Function::urUSMFree;
    const bool keeps = plan_->calls.contains(call.id) || can_stay(call);
    if (keeps) {
      write(call, command);
    } else {
      has_gap_ = has_gap_ || orders;
    }
    follow_handles(call, keeps);
    translations_.clear();
    return true;
  }

  void visit(const fb::Note& note, Bytes buffer) {
    look_for_effect(note);
    const State::Update update = state_.add(note, buffer);
    switch (note.body_type()) {
      case fb::Body::Source:
      case fb::Body::Device: return writer_->add_note(buffer);
      case fb::Body::Kernel:
        if (is_kept(HandleType::kernel, note.body_as_Kernel()->handle())) writer_->add_note(buffer);
        return;
      case fb::Body::Clock:
        clocks_.insert_or_assign(note.body_as_Clock()->device(), OwnedRecord(buffer));
        return;
      case fb::Body::Translation: translations_.emplace_back(buffer); return;
      case fb::Body::Completed: return complete(*note.body_as_Completed());
      case fb::Body::Change: return copy_change(*note.body_as_Change(), update);
      case fb::Body::Download: return copy_download(*note.body_as_Download());
      case fb::Body::Output: return copy_output(*note.body_as_Output(), update);
      case fb::Body::Problem: return copy_problem(*note.body_as_Problem());
      case fb::Body::Process:
      case fb::Body::Input:
      case fb::Body::Preset:
      case fb::Body::Origin:
      case fb::Body::End: return;
      default: throw Unsupported("a later urr added a note that this one cannot carry over");
    }
  }

  Cut finish() {
    for (const auto& [call, writes] : unfinished_) {
      if (writes)
        add_unchecked(call,
                      "it had not finished where the recording ends, so its results are unknown");
    }
    warn_of_idle_launches();
    notes_.add(fb::CreateEnd(notes_.builder, 0, true, latest_time_));
    writer_->finish();
    return std::move(cut_);
  }

 private:
  bool is_kept(HandleType type, Handle handle) const { return handles_.contains({type, handle}); }

  CallId renumbered(std::uint64_t call) const {
    const auto found = numbers_.find(CallId{call});
    return found != numbers_.end() ? found->second : CallId::none;
  }

  /// For a selected call that replay does not issue, or that only waits.
  bool can_stay(const trace::Call& call) const {
    const bool only_waits = call.function() == Function::urEventWait;
    if (!selection_->contains(call.id) ||
        (info(call.function()).function_class != FunctionClass::query && !call.stamp.failed() &&
         !only_waits)) {
      return false;
    }
    if (only_waits) return !kept_events(call.arguments).empty();
    return std::ranges::all_of(call.arguments.table().fields, [&](const FieldInfo& field) {
      const auto type = static_cast<HandleType>(field.type.index);
      if (field.type.kind != Kind::handle || field.is_output || is_found_by_query(type))
        return true;
      const Handle handle = call.arguments.get(field.name);
      return handle == 0 || is_kept(type, handle);
    });
  }

  void follow_handles(const trace::Call& call, bool keeps) {
    const FunctionInfo& about = info(call.function());
    if (call.stamp.failed() || about.function_class == FunctionClass::query) return;
    for (const FieldInfo& field : about.table.fields) {
      if (field.type.kind != Kind::handle) continue;
      const std::pair key(static_cast<HandleType>(field.type.index),
                          call.arguments.get(field.name));
      if (field.is_output && keeps) {
        handles_.insert(key);
      } else if (field.is_output || (keeps && field.name == about.releases)) {
        handles_.erase(key);
      }
    }
  }

  std::vector<Handle> kept_events(const Record& call) const {
    std::vector<Handle> events;
    std::ranges::copy_if(call.array(Field::phEventWaitList), std::back_inserter(events),
                         [&](Handle event) { return is_kept(HandleType::event, event); });
    return events;
  }

  CallId add_call(Bytes buffer, const trace::Stamp& stamp, CallId original) {
    if (cut_.calls == 0 || number(original) != next_original_) {
      notes_.add(fb::CreateOriginDirect(notes_.builder, number(original),
                                        cut_.calls == 0 ? provenance_->trace.c_str() : nullptr));
    }
    next_original_ = original != CallId::none ? number(original) + 1 : 0;
    latest_time_ = std::max({latest_time_, stamp.entry, stamp.exit});
    ++cut_.calls;
    return writer_->add_call(buffer, stamp);
  }

  /// The calls that were left out may have ordered those before them and those after.
  void finish_queues(const trace::Call& next) {
    struct NoPayloads final : PayloadSink {
      void store(Bytes, std::vector<Extent>&) override {}
    } sink;
    for (const Handle queue : std::exchange(busy_queues_, {})) {
      Frame frame{};
      const Native arguments(api.releases.front(), Function::urQueueFinish, frame);
      arguments.set({Field::hQueue, queue});
      Encoder encoder(sink);
      encoder.begin(Function::urQueueFinish, arguments);
      add_call(encoder.buffer(),
               {next.stamp.thread, next.stamp.entry, next.stamp.entry, ur::result::success},
               CallId::none);
    }
  }

  void write(const trace::Call& call, const Command* command) {
    const Record& arguments = call.arguments;
    const FunctionInfo& about = info(call.function());
    const bool ends_memory = about.role == Role::free || call.function() == Function::urMemRelease;
    if (call.function() == Function::urQueueRelease ||
        (has_gap_ && (command != nullptr || ends_memory))) {
      finish_queues(call);
      has_gap_ = false;
    }
    const auto reach = plan_->reach.find(call.id);
    if (reach != plan_->reach.end()) {
      for (const Reach& part : reach->second) bring_up_to_date(part);
    }
    for (const OwnedRecord& note : translations_) {
      notes_.add_translation(*trace::note_in(note.buffer()).body_as_Translation());
    }
    if (!call.stamp.failed()) copy_inputs(call.id);

    trace::EditedCall edited(call.buffer);
    for (const FieldInfo& field : about.table.fields) {
      if (field.type.kind != Kind::payload || !arguments.has(field.name)) continue;
      edited.set_array<Extent>(field.name, notes_.copy(arguments.array<Extent>(field.name)));
    }
    if (const auto events = kept_events(arguments);
        events.size() != arguments.count(Field::phEventWaitList)) {
      edited.set_wait_list(events);
    }
    const CallId added = add_call(edited.buffer(), call.stamp, call.id);
    cut_.selected_calls += selection_->contains(call.id) && plan_->calls.contains(call.id) ? 1 : 0;
    if (call.function() == Function::urQueueFinish)
      busy_queues_.erase(arguments.get(Field::hQueue));
    if (command != nullptr) add_command(call, *command, added);
  }

  void add_command(const trace::Call& call, const Command& command, CallId added) {
    numbers_[call.id] = added;
    if (command.runs_kernels) effects_[call.id] = Effect::unknown;
    busy_queues_.insert(call.arguments.get(Field::hQueue));
    unfinished_[call.id] =
        command.runs_kernels || std::ranges::any_of(command.parts, &Part::writes);
    if (!state_.has_outputs(command) && command.writes_device_memory()) {
      add_unchecked(call.id, "its outputs were not recorded");
    }
    if (command.parts.empty() && !command.runs_kernels) return;
    const bool is_launch = info(call.function()).role == Role::launch;
    cut_.commands.push_back({added, call.id,
                             is_launch ? state_.operations().front().launch->code->name
                                       : std::string(name_of(call.function()))});
  }

  void add_unchecked(CallId original, const std::string& reason, std::uint64_t bytes = 0) {
    notes_.add_problem(fb::Severity::unchecked, renumbered(number(original)), reason, bytes);
    cut_.unchecked.push_back(format("call {}: {}", original, reason));
  }

  /// Compares a kept launch's results with what the memory held, so it must precede State::add.
  void look_for_effect(const fb::Note& note) {
    const fb::Output* output = note.body_as_Output();
    const fb::Change* change = note.body_as_Change();
    if (output == nullptr && (change == nullptr || change->writer() == fb::Writer::host)) return;
    const CallId call{output != nullptr ? output->call() : change->call()};
    const auto effect = effects_.find(call);
    if (effect == effects_.end() || effect->second == Effect::some) return;
    const State::Update subject = state_.subject_of(note);
    if (subject.memory == nullptr) return;
    effect->second = Effect::none;
    const fb::Contents* contents = output != nullptr ? output->contents() : change->contents();
    if (contents == nullptr) return;
    Pieces after;
    const Ranges written = after.put(*contents, -subject.address) & reach_of(call, subject.memory);
    for (const Ranges& portion : in_portions(written)) {
      const auto differs = [&](Range range) {
        return after.read(*source_.reader, range, {}) != state_.read(*subject.memory, range);
      };
      if (std::ranges::none_of(portion, differs)) continue;
      effect->second = Effect::some;
      return;
    }
  }

  void warn_of_idle_launches() {
    const auto effects = std::views::values(effects_);
    const auto idle = std::ranges::find(effects, Effect::none);
    if (idle == effects.end()) return;
    const CallId first = idle.base()->first;
    const std::uint64_t others = std::ranges::count(effects, Effect::none) - 1;
    const std::string reason = format(
        "it leaves memory as it was{}, so a match does not show that it ran; select the launch "
        "that first wrote those values",
        others != 0 ? format(" (like {})", counted(others, "later launch", "later launches")) : "");
    // Where no launch shows anything, each replay must say so.
    if (std::ranges::count(effects, Effect::some) == 0) return add_unchecked(first, reason);
    cut_.idle = format("call {}: {}", first, reason);
  }

  /// What notes call the memory's first byte.
  std::uint64_t address_of_start(const Reach& part) {
    analysis::Accesses& accesses = state_.accesses();
    return part.mem != 0 ? -accesses.find_mem(part.mem).second.begin
                         : accesses.memories().at(part.memory).address;
  }

  /// Gives replay what the commands and the host writes that were left out had put there.
  void bring_up_to_date(const Reach& part) {
    const Memory& memory = state_.accesses().memories().at(part.memory);
    if (memory.kind == Memory::Kind::device_global) return;
    const Range bounds =
        part.mem != 0 ? state_.accesses().find_mem(part.mem).second : Range{0, memory.size};
    // Half a pointer cannot be relocated.
    Ranges needed;
    for (const Range range : part.ranges) {
      needed.append(Range{round_down(range.begin, 8), round_up(range.end, 8)}.clipped(bounds));
    }
    Pieces& pieces = state_.contents(memory);
    for (const Ranges& portion : in_portions(pieces.take_new(needed))) {
      const auto contents = notes_.contents(pieces, portion, address_of_start(part));
      if (is_host_visible(memory)) {
        notes_.add(fb::CreateChange(notes_.builder, fb::Writer::host, 0, memory.address, contents));
      } else {
        notes_.add(fb::CreatePreset(notes_.builder, part.mem, contents));
      }
    }
  }

  void copy_inputs(CallId call) {
    const bool is_blank = plan_->blank.contains(call);
    if (const Memory* made = state_.made(); made != nullptr && !is_blank) {
      state_.contents(*made).take_new(Range{0, made->size});
    }
    for (const OwnedRecord& note : state_.inputs()) {
      const fb::Input& input = *trace::note_in(note.buffer()).body_as_Input();
      flatbuffers::Offset<fb::Contents> contents;
      if (input.contents() != nullptr) {
        contents = is_blank ? notes_.contents({}, replay::ranges_of(input.contents()->runs()))
                            : notes_.copy(*input.contents());
      }
      std::vector<flatbuffers::Offset<fb::Reference>> references;
      for (std::size_t at = 0; input.references() && at < input.references()->size(); ++at) {
        const fb::Reference& reference = *input.references()->Get(at);
        references.push_back(fb::CreateReference(notes_.builder,
                                                 number(renumbered(reference.call())),
                                                 notes_.runs(replay::ranges_of(reference.runs()))));
      }
      notes_.add(fb::CreateInputDirect(notes_.builder, input.thread(), contents, &references));
    }
  }

  void complete(const fb::Completed& note) {
    has_just_completed_ = false;
    std::vector<trace::Completion> rows;
    for (trace::Completion row : trace::decode_completions(trace::span_of(note.rows()))) {
      if (unfinished_.erase(row.call) == 0) continue;
      row.call = renumbered(number(row.call));
      rows.push_back(row);
    }
    if (rows.empty()) return;
    has_just_completed_ = true;
    for (const auto& [device, sample] : std::exchange(clocks_, {}))
      writer_->add_note(sample.buffer());
    const std::vector<std::uint8_t> encoded = trace::encode_completions(rows);
    notes_.add(fb::CreateCompletedDirect(notes_.builder, &encoded, note.awaited()));
  }

  /// What a kept command touches of a memory.
  Ranges reach_of(CallId call, const Memory* memory) const {
    Ranges ranges;
    const auto found = plan_->reach.find(call);
    if (found == plan_->reach.end() || memory == nullptr) return ranges;
    for (const Reach& part : found->second) {
      if (part.memory == memory->index) ranges = ranges | part.ranges;
    }
    return ranges;
  }

  /// Most writes of the host wait until a kept command needs them, but a kernel that is in flight
  /// may be waiting for one.
  void copy_host_writes(const State::Update& update) {
    for (const auto& [call, command] : state_.unsettled()) {
      if (!command->runs_kernels) continue;
      const Ranges seen = reach_of(call, update.memory) & update.ranges;
      if (!seen.empty()) bring_up_to_date({update.memory->index, 0, seen});
    }
  }

  void copy_change(const fb::Change& note, const State::Update& update) {
    if (note.writer() == fb::Writer::host) return copy_host_writes(update);
    const Ranges examined = replay::ranges_of(note.examined()).shifted(-update.address) &
                            reach_of(CallId{note.call()}, update.memory);
    if (examined.empty()) return;
    Pieces& pieces = state_.contents(*update.memory);
    const Ranges changed = pieces.take_new(update.ranges & examined);
    notes_.add(fb::CreateChange(notes_.builder, note.writer(), number(renumbered(note.call())),
                                note.allocation(), notes_.contents(pieces, changed, update.address),
                                notes_.runs(examined.shifted(update.address))));
    cut_.expected_bytes += examined.bytes();
  }

  void copy_download(const fb::Download& note) {
    const CallId call = renumbered(note.call());
    if (call == CallId::none) return;
    notes_.add(fb::CreateDownload(notes_.builder, number(call), notes_.copy(*note.contents())));
    cut_.expected_bytes += replay::ranges_of(note.contents()->runs()).bytes();
  }

  void copy_output(const fb::Output& note, const State::Update& update) {
    const auto reach = plan_->reach.find(CallId{note.call()});
    if (reach == plan_->reach.end() || update.memory == nullptr) return;
    Pieces& pieces = state_.contents(*update.memory);
    for (const Reach& part : reach->second) {
      if (part.memory != update.memory->index) continue;
      const Ranges reached = pieces.take_new(update.ranges & part.ranges);
      if (reached.empty()) continue;
      notes_.add(fb::CreateOutput(notes_.builder, number(renumbered(note.call())), part.mem,
                                  notes_.contents(pieces, reached, address_of_start(part))));
      cut_.expected_bytes += reached.bytes();
    }
  }

  void copy_problem(const fb::Problem& note) {
    const CallId call = renumbered(note.call());
    const std::string reason = note.reason()->str();
    if (note.severity() == fb::Severity::unchecked && call != CallId::none) {
      add_unchecked(CallId{note.call()}, reason, note.bytes());
    } else if (call != CallId::none || note.call() == 0) {
      notes_.add_problem(note.severity(), call, reason, note.bytes());
    } else if (note.severity() == fb::Severity::caveat) {
      notes_.add_problem(note.severity(), call,
                         format("at call {} of {}, {}", note.call(), provenance_->trace, reason));
    }
  }

  Source source_;
  const analysis::Selection* selection_;
  const Plan* plan_;
  const Provenance* provenance_;
  trace::Writer* writer_;
  CallId last_;
  State state_{source_};
  analysis::Dependencies dependencies_;
  NoteWriter notes_{*source_.reader, *writer_};
  Cut cut_;

  std::set<std::pair<HandleType, Handle>> handles_;
  /// Of kept commands: the new numbers, and whether those in flight write memory.
  std::unordered_map<CallId, CallId> numbers_;
  std::map<CallId, bool> unfinished_;
  /// Of kept launches: whether the results that a replay will compare differ from the inputs.
  enum class Effect : std::uint8_t { unknown, none, some };
  std::map<CallId, Effect> effects_;
  /// The notes of a kept command may still follow.
  bool has_just_completed_ = false;
  std::set<Handle> busy_queues_;
  bool has_gap_ = false;
  std::uint64_t next_original_ = 0;
  std::uint64_t latest_time_ = 0;
  std::map<Handle, OwnedRecord> clocks_;
  std::vector<OwnedRecord> translations_;
};

}  // namespace

Cut write_cut(const Source& source, const analysis::Selection& selection, const Plan& plan,
              const Provenance& provenance, trace::Writer& writer,
              const std::function<void()>& step) {
  Cutter cutter(source, selection, plan, provenance, writer);
  for_each_record(source, step, cutter);
  return cutter.finish();
}

}  // namespace urr::reproduce
