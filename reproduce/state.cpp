#include "reproduce/state.hpp"

#include "analysis/dependencies.hpp"
#include "replay/contents.hpp"
#include "support/limits.hpp"
#include "trace/completions.hpp"

namespace urr::reproduce {

using namespace schema;

namespace {

const fb::Input& input_in(const OwnedRecord& note) {
  return *trace::note_in(note.buffer()).body_as_Input();
}

bool is_on_device(const Memory& memory) {
  return !is_host_visible(memory) && memory.kind != Memory::Kind::device_global;
}

const fb::Contents* contents_of(const fb::Note& note) {
  if (const fb::Change* change = note.body_as_Change()) return change->contents();
  if (const fb::Output* output = note.body_as_Output()) return output->contents();
  const fb::Preset* preset = note.body_as_Preset();
  return preset != nullptr ? preset->contents() : nullptr;
}

}  // namespace

Source Source::of(trace::Reader& reader) {
  const fb::Process* process = reader.summary().process();
  return {&reader, {0, process != nullptr && process->all_outputs() ? ~std::uint64_t{0} : 0}};
}

bool is_host_visible(const Memory& memory) {
  return memory.kind == Memory::Kind::host_usm || memory.kind == Memory::Kind::shared_usm;
}

bool Command::writes_device_memory() const {
  return std::ranges::any_of(
      parts, [](const Part& part) { return part.writes && is_on_device(*part.memory); });
}

State::State(const Source& source) : source_(source), accesses_(*source.reader) {
  const fb::Process* process = source.reader->summary().process();
  fill_ = static_cast<std::byte>(process != nullptr ? std::max<int>(process->fill(), 0) : 0);
  overlaps_ = process != nullptr && process->overlap();
}

const Command* State::add(const trace::Call& call) {
  apply_latest();
  inputs_.clear();
  if (auto waiting = waiting_inputs_.extract(call.stamp.thread)) {
    inputs_ = std::move(waiting.mapped());
  }
  made_ = nullptr;
  operations_ = accesses_.add(call);
  if (call.stamp.failed()) return nullptr;
  for (const auto& memories = accesses_.memories(); memories_seen_ < memories.size();) {
    const Memory& memory = memories[memories_seen_++];
    if (memory.kind == Memory::Kind::device_usm) partly_known_.insert(&memory);
  }
  const Role role = info(call.function()).role;
  if (role == Role::create_memory && call.stamp.result) add_initial_contents(call);
  if (const Memory* freed =
          role == Role::free ? accesses_.find(call.arguments.get(Field::pMem)) : nullptr) {
    partly_known_.erase(freed);
  }
  if (role == Role::unmap) add_unmapped_contents(call);
  return analysis::is_queued(call.function()) ? add_command(call.id) : nullptr;
}

const Command* State::add_command(CallId call) {
  Command& command = commands_[call] = {call};
  for (const analysis::Operation& operation : operations_) {
    if (operation.launch != nullptr) {
      const spirv::Kernel& facts = operation.launch->code->facts;
      command.runs_kernels = true;
      command.may_wait_for_host |= facts.may_wait_on_memory;
      command.follows_pointers |= facts.may_follow_pointers;
      command.writes_where_it_follows |=
          facts.may_follow_pointers && facts.may_write_through_followed_pointers;
    }
    for (const analysis::Access& access : operation.accesses) {
      if (access.memory->kind == Memory::Kind::ordinary) continue;
      const bool writes =
          access.writes || (operation.launch != nullptr && command.writes_where_it_follows &&
                            access.memory->is_usm());
      command.parts.push_back(
          {access.memory, access.mem, access.box.ranges() & Range{0, access.memory->size}, writes});
    }
  }
  const auto is_unsettled = [&](const Part& part) {
    return is_host_visible(*part.memory) && (part.writes || command.runs_kernels);
  };
  if (std::ranges::any_of(command.parts, is_unsettled) || (overlaps_ && command.follows_pointers)) {
    unsettled_[call] = &command;
  }
  return latest_ = &command;
}

Pieces State::input_contents() const {
  Pieces pieces;
  for (const OwnedRecord& note : inputs_) {
    if (const fb::Contents* contents = input_in(note).contents()) pieces.put(*contents);
  }
  return pieces;
}

std::vector<CallId> State::awaited_downloads() const {
  std::vector<CallId> downloads;
  for (const OwnedRecord& note : inputs_) {
    if (input_in(note).references() == nullptr) continue;
    for (const fb::Reference* reference : *input_in(note).references()) {
      downloads.push_back(CallId{reference->call()});
    }
  }
  return downloads;
}

void State::add_initial_contents(const trace::Call& call) {
  made_ = accesses_.find_mem(call.arguments.get(Field::phBuffer) | call.arguments.get(Field::phMem))
              .first;
  const Box host = initial_contents(call.arguments);
  if (made_ == nullptr || host.ranges().empty()) return;
  if (host.height * host.depth > limits::rows) {
    throw Unsupported("call {} makes an image with more than the limit of {} rows", call.id,
                      limits::rows);
  }
  const Pieces given = input_contents();
  Pieces& pieces = contents(*made_);
  for (std::uint64_t row = 0; row < host.height * host.depth; ++row) {
    const Address start =
        host.start + row / host.height * host.slice_pitch + row % host.height * host.row_pitch;
    pieces.put(given, {start, start + host.width}, row * host.width);
  }
  if (const std::vector<CallId> downloads = awaited_downloads(); !downloads.empty()) {
    const Ranges whole = Range{0, made_->size};
    forget(*made_, whole - pieces.held(whole), std::ranges::min(downloads));
  }
}

/// No output follows an unmap, as other parts of the buffer may still be mapped.
void State::add_unmapped_contents(const trace::Call& call) {
  const Address start = call.arguments.get(Field::pMappedPtr);
  for (const analysis::Operation& operation : operations_) {
    for (const analysis::Access& access : operation.accesses) {
      if (!access.writes || access.memory->kind == Memory::Kind::ordinary) continue;
      Held& held = held_[access.memory];
      held.pieces.put(input_contents(), {start, start + access.box.width}, access.box.start);
      held.was_written = true;
    }
  }
}

bool State::has_outputs(const Command& command) const {
  return !command.has_problem &&
         source_.with_outputs.contains({number(command.call), number(command.call) + 1});
}

void State::apply_latest() {
  const Command* command = std::exchange(latest_, nullptr);
  if (command != nullptr && !has_outputs(*command)) forget_writes(*command);
}

void State::forget_writes(const Command& command) {
  for (const Part& part : command.parts) {
    if (part.writes && is_on_device(*part.memory)) forget(*part.memory, part.ranges, command.call);
  }
  if (!command.writes_where_it_follows) return;
  for (const Memory* memory : std::exchange(partly_known_, {})) {
    forget(*memory, Range{0, memory->size}, command.call);
  }
}

void State::forget(const Memory& memory, const Ranges& ranges, CallId since) {
  Held& held = held_[&memory];
  for (const Range range : ranges) held.pieces.erase(range);
  held.unknown_since = held.unknown.empty() ? since : std::min(held.unknown_since, since);
  held.unknown = held.unknown | ranges;
}

void State::complete(const fb::Completed& note) {
  for (const CallId call : std::exchange(just_completed_, {})) commands_.erase(call);
  for (const trace::Completion& row : trace::decode_completions(trace::span_of(note.rows()))) {
    const auto found = commands_.find(row.call);
    if (found == commands_.end()) continue;
    found->second.has_completed = true;
    just_completed_.push_back(row.call);
    unsettled_.erase(row.call);
  }
}

State::Update State::subject_of(const fb::Note& note) {
  const fb::Output* output = note.body_as_Output();
  const fb::Preset* preset = note.body_as_Preset();
  const Handle mem = output != nullptr ? output->mem() : preset != nullptr ? preset->mem() : 0;
  if (mem != 0) {
    const auto [memory, part] = accesses_.find_mem(mem);
    return {memory, {}, -part.begin};
  }
  const Memory* memory = nullptr;
  if (const fb::Change* change = note.body_as_Change()) {
    memory = accesses_.find(change->allocation());
  } else if (const fb::Contents* contents = contents_of(note); contents != nullptr) {
    const auto runs = trace::span_of(contents->runs());
    if (!runs.empty()) memory = accesses_.find(runs.front().address());
  }
  return {memory, {}, memory != nullptr ? memory->address : 0};
}

State::Update State::add(const fb::Note& note, Bytes buffer) {
  apply_latest();
  if (const fb::Input* input = note.body_as_Input()) {
    waiting_inputs_[input->thread()].emplace_back(buffer);
  } else if (const fb::Completed* completed = note.body_as_Completed()) {
    complete(*completed);
  } else if (const fb::Problem* problem = note.body_as_Problem()) {
    const auto found = commands_.find(CallId{problem->call()});
    if (problem->severity() != fb::Severity::unchecked || found == commands_.end()) return {};
    Command& command = found->second;
    command.has_problem = true;
    forget_writes(command);
    if (command.runs_kernels && !command.has_completed) unsettled_[command.call] = &command;
  }
  Update update = subject_of(note);
  const fb::Contents* contents = contents_of(note);
  if (update.memory == nullptr || contents == nullptr) return update;
  Held& held = held_[update.memory];
  update.ranges = held.pieces.put(*contents, -update.address);
  if (update.ranges.hull().end > update.memory->size) {
    throw trace::Damaged("a note names bytes outside their memory");
  }
  held.was_written = true;
  held.unknown = held.unknown - update.ranges;
  if (update.memory->kind == Memory::Kind::device_usm) partly_known_.insert(update.memory);
  return update;
}

const Command* State::find(CallId call) const {
  const auto found = commands_.find(call);
  return found != commands_.end() ? &found->second : nullptr;
}

std::vector<std::byte> State::read(const Memory& memory, Range range) {
  return contents(memory).read(*source_.reader, range, fill_);
}

CallId State::unknown_since(const Memory& memory, const Ranges& ranges) {
  const Held& held = held_[&memory];
  return (held.unknown & ranges).empty() ? CallId::none : held.unknown_since;
}

bool State::is_known(const Memory& memory, const Ranges& ranges) {
  if (memory.kind == Memory::Kind::device_global) return false;
  if (!is_host_visible(memory)) return unknown_since(memory, ranges) == CallId::none;
  return std::ranges::none_of(unsettled_, [&](const auto& item) {
    const Command& other = *item.second;
    const auto writes_there = [&](const Part& part) {
      return part.writes && part.memory == &memory && !(part.ranges & ranges).empty();
    };
    return &other != latest_ &&
           (other.writes_where_it_follows || std::ranges::any_of(other.parts, writes_there));
  });
}

void State::find_pointers(Bytes bytes, std::size_t step, std::set<const Memory*>& found) {
  for (std::size_t offset = 0; offset + sizeof(Address) <= bytes.size(); offset += step) {
    const auto word = load<Address>(&bytes[offset]);
    if (word < page_size) continue;
    const Memory* memory = accesses_.find(word);
    if (memory != nullptr && memory->is_live()) found.insert(memory);
  }
}

void State::find_pointers(const Pieces& pieces, const Ranges& ranges,
                          std::set<const Memory*>& found) {
  const bool is_unaligned = source_.reader->summary().unaligned_pointers;
  for (const Ranges& portion : in_portions(pieces.held(ranges))) {
    for (const Range run : portion) {
      const std::vector<std::byte> bytes = pieces.read(*source_.reader, run, fill_);
      find_pointers(bytes, is_unaligned ? 1 : 8, found);
      const std::size_t skew = -run.begin % 8;
      if (skew != 0 && skew < bytes.size()) find_pointers(Bytes(bytes).subspan(skew), 8, found);
    }
  }
}

}  // namespace urr::reproduce
