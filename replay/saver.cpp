#include "replay/saver.hpp"

#include "support/limits.hpp"

namespace urr::replay {
namespace {

using analysis::Memory;

/// Of the contents in one note.
constexpr std::uint64_t part_size = 4 << 20;

std::vector<fb::Run> runs_of(const Ranges& ranges) {
  std::vector<fb::Run> runs;
  for (const Range range : ranges) runs.emplace_back(range.begin, range.size());
  return runs;
}

template <typename Strings>
auto copy_of(flatbuffers::FlatBufferBuilder& builder, const Strings* strings) {
  std::vector<std::string> texts;
  for (flatbuffers::uoffset_t index = 0; strings != nullptr && index < strings->size(); ++index) {
    texts.push_back(strings->Get(index)->str());
  }
  return builder.CreateVectorOfStrings(texts);
}

}  // namespace

Saver::Saver(Context& context, Commands& commands, Outputs& outputs,
             std::unique_ptr<ResultSink> sink)
    : context_(&context),
      commands_(&commands),
      outputs_(&outputs),
      sink_(std::move(sink)),
      accesses_(context.reader),
      has_outputs_(context.reader.summary().process() != nullptr &&
                   context.reader.summary().process()->all_outputs()),
      has_begun_(context.options.save_first == CallId::none) {
  context.comparison.on_difference = [this](const Subject& subject, const Ranges& differing) {
    correct(subject, differing);
  };
}

template <typename Make>
void Saver::add(const Contents& contents, const Make& make) {
  Builder builder;
  const std::vector<fb::Run> runs = runs_of(contents.ranges());
  std::vector<fb::Extent> data;
  for (const Extent extent : sink_->store(contents.bytes()))
    data.emplace_back(extent.offset, extent.size);
  sink_->add(
      trace::finish_note(builder, make(builder, fb::CreateContentsDirect(builder, &runs, &data))));
}

void Saver::correct(const Subject& subject, const Ranges& differing) {
  if (!subject.location) return;
  // Whole words, so that a pointer can be told.
  const Range hull =
      Range{round_down(differing.hull().begin, 8), round_up(differing.hull().end, 8)}.clipped(
          {0, subject.expected.size()});
  const Range place{subject.location->address + hull.begin, subject.location->address + hull.end};
  const Bytes wanted = subject.expected.in(hull);
  const std::vector expected(wanted.begin(), wanted.end());
  std::vector found(subject.actual + hull.begin, subject.actual + hull.end);
  context_->addresses.restore_pointers(found, place.begin);
  std::vector actual = expected;
  for (const Range range : differing) {
    for (std::uint64_t at = range.begin - hull.begin; at < range.end - hull.begin; ++at)
      actual[at] = found[at];
  }
  // A pointer's other bytes may have agreed by chance.
  context_->addresses.for_each_pointer(
      found, place.begin,
      [&](std::size_t at, Address pointer, const Allocation&) { store(&actual[at], pointer); });
  corrections_.push_back({{place, expected}, {place, std::move(actual)}});
}

void Saver::pass_corrected(const fb::Note& note) {
  Contents expected({}, {});
  Contents actual({}, {});
  for (Correction& correction : std::exchange(corrections_, {})) {
    expected.overlay(std::move(correction.expected));
    actual.overlay(std::move(correction.actual));
  }
  const auto corrected = [&](const fb::Contents* recorded) {
    Contents contents = context_->contents(recorded);
    contents.overlay(actual);
    return contents;
  };
  if (const fb::Download* download = note.body_as_Download()) {
    add(corrected(download->contents()), [&](Builder& builder, auto contents) {
      return fb::CreateDownload(builder, download->call(), contents);
    });
  } else if (const fb::Output* output = note.body_as_Output()) {
    add(corrected(output->contents()), [&](Builder& builder, auto contents) {
      return fb::CreateOutput(builder, output->call(), output->mem(), contents);
    });
    add(expected, [&](Builder& builder, auto contents) {
      return fb::CreatePreset(builder, output->mem(), contents);
    });
  } else if (const fb::Change* change = note.body_as_Change()) {
    add(corrected(change->contents()), [&](Builder& builder, auto contents) {
      const std::vector<fb::Run> examined = runs_of(ranges_of(change->examined()));
      return fb::CreateChangeDirect(builder, change->writer(), change->call(), change->allocation(),
                                    contents, &examined);
    });
    add(expected, [&](Builder& builder, auto contents) {
      return fb::CreateChange(builder, fb::Writer::host, 0, change->allocation(), contents);
    });
  }
}

void Saver::pass_process(const fb::Process& process) {
  Builder builder;
  const auto text = [&](const flatbuffers::String* given) {
    return builder.CreateString(trace::text_of(given));
  };
  const runtime::DeviceDescription& about = context_->choice.fallback.about;
  const bool has_all = has_outputs_ || (has_begun_ && context_->options.save_last == CallId::none);
  sink_->add(trace::finish_note(
      builder,
      fb::CreateProcess(
          builder, copy_of(builder, process.command()), copy_of(builder, process.environment()),
          process.pid(), text(process.urr_version()), text(process.release()),
          text(process.loader()), process.start(), process.start_date(), process.fill(), has_all,
          process.overlap(), process.timing(),
          fb::CreateDeviceDirect(builder, 0, 0, about.backend, about.name.c_str(),
                                 about.platform.c_str(), about.driver.c_str()),
          text(process.entry()), process.rank(), process.ranks(), process.start_nanoseconds(),
          process.boot(), process.no_data(), builder.CreateString(process.window_from()),
          builder.CreateString(process.window_to()))));
}

void Saver::add_unchecked(CallId call) {
  Builder builder;
  sink_->add(trace::finish_note(
      builder,
      fb::CreateProblemDirect(builder, fb::Severity::unchecked, number(call),
                              "its outputs were not saved, as a command was still running")));
}

void Saver::save(CallId call, Handle mem, const Ranges& ranges, std::uint64_t step) {
  for (const Range range : ranges) {
    for (std::uint64_t begin = range.begin; begin < range.end; begin += step) {
      const Range run{begin, std::min(begin + step, range.end)};
      std::vector<std::byte> bytes = outputs_->read({mem, begin}, run.size());
      context_->addresses.restore_pointers(bytes, begin);
      add({run, std::move(bytes)}, [&](Builder& builder, auto contents) {
        return fb::CreateOutput(builder, number(call), mem, contents);
      });
      context_->board.step();
    }
  }
}

/// Host-visible memory is compared in any trace.
void Saver::save(CallId call, const Memory& memory, Ranges offsets) {
  if (!memory.is_live()) return;
  offsets = offsets & Range{0, memory.size};
  if (memory.kind == Memory::Kind::device_usm ||
      (memory.kind == Memory::Kind::device_global && memory.address != 0)) {
    save(call, 0, offsets.shifted(memory.address), part_size);
  } else if (memory.kind == Memory::Kind::image) {
    save(call, memory.handle, Range{0, memory.size}, limits::note_bytes);
  } else if (memory.kind == Memory::Kind::buffer) {
    // The program may have released the buffer, and kept only parts of it.
    const auto save_through = [&](Handle mem) {
      const auto [owner, part] = accesses_.find_mem(mem);
      if (owner != &memory || !context_->objects.is_held(HandleType::mem, mem)) return;
      save(call, mem, (offsets & part).shifted(-part.begin), part_size);
      offsets = offsets - part;
    };
    save_through(memory.handle);
    for (auto at = sub_buffers_.begin(); at != sub_buffers_.end() && !offsets.empty(); ++at)
      save_through(*at);
  }
}

void Saver::save_all_memory(CallId call) {
  if (!commands_->let_all_finish()) return add_unchecked(call);
  for (const Memory& memory : accesses_.memories())
    save(CallId::none, memory, Range{0, memory.size});
}

void Saver::save_outputs(CallId call) {
  std::map<std::uint32_t, Ranges> written;
  for (const analysis::Operation& operation : operations_) {
    for (const analysis::Access& access : operation.accesses) {
      // A stray write to an input shows only if that is compared too, which a file is spared.
      const bool is_wanted =
          access.writes || (operation.launch != nullptr && context_->options.save.empty());
      if (!is_wanted || access.memory->kind == Memory::Kind::ordinary) continue;
      Ranges& ranges = written[access.memory->index];
      ranges = ranges | access.hull();
    }
    for (const Memory* memory : written_indirectly(accesses_, operation)) {
      written[memory->index] = Range{0, memory->size};
    }
  }
  if (written.empty()) return;
  if (!commands_->let_all_finish()) return add_unchecked(call);
  for (const auto& [index, ranges] : written) save(call, accesses_.memories()[index], ranges);
}

void Saver::before(const Call& record) {
  if (!record.arguments) return accesses_.add(trace::note_in(record.buffer));
  if (!has_begun_ && record.id >= context_->options.save_first) {
    has_begun_ = true;
    save_all_memory(record.id);
  }
  operations_ = accesses_.add(record);
  if (record.function() == Function::urMemBufferPartition)
    sub_buffers_.insert(record.arguments.get(Field::phMem));
}

void Saver::after(const Call& record) {
  if (record.arguments) {
    sink_->keep(record);
    const CallId last = context_->options.save_last;
    const bool is_wanted = has_begun_ && (last == CallId::none || record.id <= last);
    if (is_wanted && !has_outputs_ && commands_->find(record.id) != nullptr)
      save_outputs(record.id);
    return;
  }
  const fb::Note& note = trace::note_in(record.buffer);
  const fb::Process* process = note.body_as_Process();
  if (process == nullptr && corrections_.empty()) return sink_->keep(record);
  if (process != nullptr) {
    pass_process(*process);
  } else {
    pass_corrected(note);
  }
  sink_->drop();
}

}  // namespace urr::replay
