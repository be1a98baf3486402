#include "replay/provenance.hpp"

#include "trace/completions.hpp"

namespace urr::replay {
namespace {

using analysis::Access;
using analysis::Memory;
using analysis::Operation;
using schema::Box;

const Layout untyped(ElementType::bytes);

std::int64_t distance(std::uint64_t from, std::uint64_t to) {
  return static_cast<std::int64_t>(to - from);
}

bool has_rows(const Box& box) {
  return box.height > 1 || box.depth > 1;
}

bool is_ordinary(const Memory* memory) {
  return memory->kind == Memory::Kind::ordinary;
}

/// What the SPIR-V shows of one of a kernel's pointers, or null.
const spirv::Elements* elements_of(const spirv::Kernel& facts, const Access& access) {
  if (access.route == Access::Route::device_global) return &facts.other_elements;
  if (access.argument >= facts.parameters.size()) return nullptr;
  const auto& all = facts.parameters[access.argument].elements;
  const auto found = std::ranges::find_if(all, [&](const spirv::Elements& elements) {
    return elements.pointer_offset == access.place ||
           elements.pointer_offset == spirv::Elements::any;
  });
  return found != all.end() ? &*found : nullptr;
}

/// All pointers in one by-value argument share its `may_write`, but not its elements.
bool is_written(const spirv::Kernel& facts, const Access& access) {
  if (!access.writes || is_ordinary(access.memory)) return false;
  const spirv::Elements* elements = elements_of(facts, access);
  return elements == nullptr || access.route != Access::Route::inside_argument ||
         facts.may_write_through_followed_pointers || !elements->written.empty() ||
         elements->moves_bytes;
}

}  // namespace

std::vector<const Memory*> written_indirectly(analysis::Accesses& accesses,
                                              const Operation& operation) {
  if (operation.launch == nullptr) return {};
  const analysis::KernelCode& code = *operation.launch->code;
  if (!code.facts.may_write_through_followed_pointers) return {};
  if (code.spirv) return accesses.followed(operation);
  std::vector<const Memory*> escaped;
  for (const Memory& memory : accesses.memories()) {
    if (memory.has_escaped && memory.is_live()) escaped.push_back(&memory);
  }
  return escaped;
}

Provenance::Provenance(trace::Reader& reader, Board& board, bool checks_every_command)
    : reader_(&reader),
      board_(&board),
      checks_every_command_(checks_every_command),
      cursor_(reader),
      accesses_(reader) {
  const auto& kernels = reader.summary().kernels;
  for (std::uint32_t index = 0; index < kernels.size(); ++index) {
    kernel_numbers_.emplace(kernels[index].name, index);
  }
}

void Provenance::follow(const trace::Call& call) {
  const auto operations = accesses_.add(call);
  if (operations.empty()) return;
  for (const Memory* memory : std::exchange(just_written_, {})) {
    const bool is_on_device = memory->kind == Memory::Kind::device_usm ||
                              memory->kind == Memory::Kind::buffer ||
                              memory->kind == Memory::Kind::image;
    if (checks_every_command_ && is_on_device) state_of(*memory).histories = {};
  }
  for (const Operation& operation : operations) {
    if (operation.launch != nullptr) {
      follow_kernel(call.id, operation);
    } else if (!operation.accesses.empty()) {
      follow_transfer(call, operation);
    }
  }
}

Layout Provenance::written_layout(const Operation& operation, const spirv::Elements* elements) {
  if (elements == nullptr || (elements->written.empty() && !elements->moves_bytes)) return untyped;
  Layout layout = elements->written;
  if (!elements->moves_bytes) return layout;
  // A kernel that copies bytes, as SYCL's 2D copies do, passes on the type that its sources have.
  Layout sources;
  for (const Access& access : operation.accesses) {
    if (access.writes || is_ordinary(access.memory)) continue;
    const Layout held = state_of(*access.memory).histories.merged(access.hull()).layout;
    const bool is_plain = held.period() == size_of(held.uniform_type());
    sources.add(is_plain ? held : untyped, distance(access.pointer, 0));
  }
  layout.add(sources.empty() ? untyped : sources);
  return layout;
}

void Provenance::note_launch(CallId call, const analysis::Launch& launch, const Access& access,
                             const Layout& layout) {
  State& state = state_of(*access.memory);
  if (access.route != Access::Route::device_global && (state.launch != call || !layout.empty())) {
    state.launch = call;
    state.argument = access.argument;
  }
  const std::uint64_t row = launch.size[0] * layout.period();
  if (launch.size[1] > 1 && row != 0 &&
      row * launch.size[1] * std::max<std::uint64_t>(launch.size[2], 1) == access.memory->size) {
    state.launch_pitch = row;
  }
}

void Provenance::follow_kernel(CallId call, const Operation& operation) {
  const spirv::Kernel& facts = operation.launch->code->facts;
  const auto number = kernel_numbers_.find(facts.name);
  History causes{.after_atomics = facts.has_atomics,
                 .after_float_atomics = facts.has_float_atomics};
  for (const Access& access : operation.accesses) {
    causes.add_causes(state_of(*access.memory).histories.merged(access.hull()), false);
  }
  for (const Memory* memory : accesses_.followed(operation)) {
    causes.add_causes(state_of(*memory).histories.merged({0, memory->size}), false);
  }
  causes.add_causes(
      {.suspects = {{{call, number != kernel_numbers_.end() ? number->second : no_kernel}, true}}},
      true);

  const auto write = [&](const Memory& memory, Range range, const Layout& layout, bool is_likely) {
    Histories& histories = state_of(memory).histories;
    histories.update(range, [&](History& history) {
      history.add_causes(causes, true);
      if (history.layout != layout && (is_likely || history.layout.empty())) {
        history.layout.add(layout);
      }
    });
    histories.simplify();
    just_written_.push_back(&memory);
  };
  for (const Access& access : operation.accesses) {
    Layout layout;
    if (is_written(facts, access)) {
      layout.add(written_layout(operation, elements_of(facts, access)),
                 distance(0, access.pointer));
    }
    note_launch(call, *operation.launch, access, layout);
    if (!is_written(facts, access)) continue;
    // An array most likely runs from its pointer up to the next one that is written through.
    const Range whole = access.hull();
    Range own{access.pointer, whole.end};
    bool is_first = true;
    for (const Access& other : operation.accesses) {
      if (other.memory != access.memory || !is_written(facts, other)) continue;
      if (other.pointer > own.begin) own.end = std::min(own.end, other.pointer);
      is_first = is_first && other.pointer >= own.begin;
    }
    write(*access.memory, own, layout, true);
    if (is_first) write(*access.memory, {whole.begin, own.begin}, layout, false);
  }
  for (const Memory* memory : written_indirectly(accesses_, operation)) {
    write(*memory, {0, memory->size}, written_layout(operation, &facts.other_elements), true);
  }
}

void Provenance::follow_transfer(const trace::Call& call, const Operation& operation) {
  const Access* source = operation.accesses.front().reads ? &operation.accesses.front() : nullptr;
  Access target = operation.accesses.back();
  const schema::Role role = info(operation.function).role;
  if (role == schema::Role::map) {
    target = {&accesses_.memories().front(),
              {.start = call.arguments.get(schema::Field::ppRetMap), .width = target.box.width}};
  } else if (!target.writes) {
    return;
  }

  const Range to = target.hull();
  const bool is_plain = !has_rows(target.box) && (source == nullptr || !has_rows(source->box));
  std::vector<Histories::Stretch> copied;
  std::int64_t shift = 0;
  if (source != nullptr) {
    const Histories& held = state_of(*source->memory).histories;
    shift = distance(source->box.start, to.begin);
    if (is_plain) {
      copied = held.within(source->hull());
    } else {
      copied = {{{source->box.start, source->box.start + to.size()}, held.merged(source->hull())}};
      // Rows keep their types only if all of them move by whole records.
      Layout& layout = copied.front().history.layout;
      const auto is_whole = [&](std::uint64_t one, std::uint64_t other) {
        return layout.empty() || one % layout.period() == other % layout.period();
      };
      if (!is_whole(source->box.row_pitch, target.box.row_pitch) ||
          (target.box.depth > 1 && !is_whole(source->box.slice_pitch, target.box.slice_pitch))) {
        layout = untyped;
      }
    }
    if (is_ordinary(target.memory)) downloads_[call.id] = {source->memory, source->box, target.box};
  }

  Histories& histories = state_of(*target.memory).histories;
  if (is_plain && role != schema::Role::unmap) histories.erase(to);
  for (const auto& [range, history] : copied) {
    histories.update({range.begin + shift, range.end + shift},
                     [&](History& there) { there.add(history, shift); });
  }
  const History own{.suspects = {{{call.id}, true}}};
  histories.update(to, [&](History& there) { there.add_causes(own, true); });
  if (is_ordinary(target.memory)) return;
  histories.simplify();
  just_written_.push_back(target.memory);
}

std::pair<const Memory*, std::uint64_t> Provenance::locate(Location location) {
  const Memory* ordinary = &accesses_.memories().front();
  if (location.mem != 0) {
    const auto [memory, part] = accesses_.find_mem(location.mem);
    return {memory != nullptr ? memory : ordinary, part.begin + location.address};
  }
  const Memory* memory = accesses_.find(location.address);
  if (memory == nullptr || !memory->is_live() ||
      location.address == memory->address + memory->size) {
    return {ordinary, location.address};
  }
  return {memory, location.address - memory->address};
}

void Provenance::forget(Handle mem, const flatbuffers::Vector<const fb::Run*>* runs) {
  for (const fb::Run& run : trace::span_of(runs)) {
    const auto [memory, offset] = locate({mem, run.address()});
    state_of(*memory).histories.erase({offset, offset + run.size()});
  }
}

/// Replay mends what it finds wrong, except in the memory that a download came from.
void Provenance::follow(const fb::Note& note) {
  accesses_.add(note);
  if (const fb::Output* output = note.body_as_Output()) {
    forget(output->mem(), output->contents()->runs());
  } else if (const fb::Preset* preset = note.body_as_Preset()) {
    forget(preset->mem(), preset->contents()->runs());
  } else if (const fb::Change* change = note.body_as_Change()) {
    if (change->writer() != fb::Writer::host &&
        change->writer() != fb::Writer::running_kernel_or_host) {
      forget(0, change->examined());
    }
  } else if (const fb::Completed* completed = note.body_as_Completed()) {
    for (const CallId call : std::exchange(just_completed_, {})) downloads_.erase(call);
    for (const auto& row : trace::decode_completions(trace::span_of(completed->rows()))) {
      if (downloads_.contains(row.call)) just_completed_.push_back(row.call);
    }
  } else if (const fb::Download* result = note.body_as_Download()) {
    forget(0, result->contents()->runs());
    const auto found = downloads_.find(CallId{result->call()});
    if (found == downloads_.end() || !have_same_layout(found->second.from, found->second.to))
      return;
    const Download& download = found->second;
    const auto differed = board_->mismatches.all();
    const bool was_exact = std::none_of(differed.rbegin(), differed.rend(), [&](const auto& entry) {
      return entry.command.call == found->first;
    });
    for (const fb::Run& run : trace::span_of(result->contents()->runs())) {
      const std::uint64_t begin = run.address() - download.to.start + download.from.start;
      state_of(*download.source).histories.update({begin, begin + run.size()}, [&](History& held) {
        const auto cleared = std::erase_if(held.suspects, [&](const Board::Candidate& suspect) {
          return suspect.command.call < found->first;
        });
        held.has_older_suspects = held.has_older_suspects && cleared == 0;
        if (was_exact && held.suspects.empty()) held = {};
      });
    }
  }
}

Provenance::Findings Provenance::find(std::uint64_t records, CallId command, Location location,
                                      std::uint64_t size) {
  for (; records_ < records && cursor_.next(); ++records_) {
    board_->step();
    if (const trace::Call* call = cursor_.call()) {
      follow(*call);
    } else {
      follow(*cursor_.note());
    }
  }
  const auto [memory, offset] = locate(location);
  const State& state = state_of(*memory);
  Findings findings{state.histories.within({offset, offset + size})};
  for (auto& [range, history] : findings.stretches) {
    range = {range.begin - offset, range.end - offset};
    history.layout.add(std::exchange(history.layout, {}), distance(offset, 0));
  }
  if (!is_ordinary(memory)) {
    findings.memory = memory;
    findings.offset = offset;
    if (state.launch == command) findings.argument = state.argument;
  } else if (const auto found = downloads_.find(command); found != downloads_.end()) {
    const auto& [source, from, to] = found->second;
    if (!is_ordinary(source)) findings.memory = source;
    if (has_rows(to)) findings.pitch = to.row_pitch;
    if (have_same_layout(from, to)) findings.offset = offset - to.start + from.start;
  }
  return findings;
}

std::uint64_t Provenance::pitch_of(const Memory& memory) {
  if (memory.pitch != 0) return memory.pitch;
  // The copy that shows the pitch may come long after the kernel.
  if (!copy_pitches_) {
    copy_pitches_.emplace();
    const auto& counts = reader_->summary().function_calls;
    bool has_such_copies = false;
    for (std::size_t function = 0; function < counts.size(); ++function) {
      const schema::Operand& target = info(static_cast<schema::Function>(function)).target;
      has_such_copies =
          has_such_copies || (counts[function] != 0 && (target.region != schema::Field::none ||
                                                        target.height != schema::Field::none));
    }
    analysis::Accesses accesses(*reader_);
    for (trace::Cursor cursor(*reader_); has_such_copies && cursor.next(); board_->step()) {
      if (cursor.call() == nullptr) continue;
      for (const Operation& operation : accesses.add(*cursor.call())) {
        for (const Access& access : operation.accesses) {
          if (access.box.height > 1)
            copy_pitches_->emplace(access.memory->created, access.box.row_pitch);
        }
      }
    }
  }
  const auto found = copy_pitches_->find(memory.created);
  return found != copy_pitches_->end() ? found->second : state_of(memory).launch_pitch;
}

}  // namespace urr::replay
