#include "capture/layer/snapshot.hpp"

#include "capture/layer/hooks.hpp"
#include "capture/layer/outputs.hpp"
#include "capture/layer/process.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

using runtime::Place;
using runtime::UsmKind;

bool is_device_memory(const Ledger::Usm& usm) {
  return runtime::usm_kind(usm.step.call.get().function()) == UsmKind::device;
}

void write_release(Scribe& scribe, const Object& object) {
  scribe.make(object.releases, {{info(object.releases).releases, object.handle}});
}

void write_allocation(Scribe& scribe, const Ledger::Usm& usm) {
  const Record call = usm.step.call.get();
  if (!call.has(Field::hQueue)) {
    scribe.repeat(usm.step);
    return;
  }
  constexpr std::array functions = {Function::urUSMDeviceAlloc, Function::urUSMHostAlloc,
                                    Function::urUSMSharedAlloc};
  const Allocation& allocation = *usm.allocation;
  scribe.make(functions.at(static_cast<int>(runtime::usm_kind(call.function()))),
              {{Field::hContext, allocation.place.context},
               {Field::hDevice, allocation.place.device},
               {Field::size, allocation.range.size()},
               {Field::ppMem, &allocation.range.begin}},
              usm.step.original);
}

/// The host memory that a buffer was made from may be gone. Its contents are set later anyway.
void write_blank_input(Journal& journal, std::uint32_t thread, const Ranges& ranges) {
  if (ranges.empty()) return;
  std::vector<std::byte> zeros;
  const auto source = [&](Range run) {
    zeros.resize(run.size());
    return Bytes(zeros);
  };
  journal.contents(ranges, source, [&](Builder& builder, auto contents, Range) {
    journal.note(builder, fb::CreateInput(builder, thread, contents));
  });
}

void write_step(Session& session, Scribe& scribe, const Step& step, bool with_data) {
  const Record call = step.call.get();
  if (call.function() == Function::urContextCreate) {
    for (const Handle device : call.array(Field::phDevices)) session.devices.announce(device);
  } else if (call.function() == Function::urQueueCreate) {
    session.devices.announce(call.get(Field::hDevice));
  } else if (with_data && info(call.function()).role == Role::create_memory) {
    write_blank_input(session.journal, scribe.thread(), initial_contents(call).ranges());
  }
  scribe.repeat(step);
}

/// For a buffer or an image.
Place place_of(Session& session, const Object& mem) {
  if (const Object* parent = mem.made_from(HandleType::mem)) return place_of(session, *parent);
  const Handle context = mem.creation().get(Field::hContext);
  const auto devices = session.devices.of_context(context);
  return {context, devices.empty() ? 0 : devices.front()};
}

/// The buffers and images that cover all others, among those that `is_there` passes.
template <typename Test>
std::vector<const Object*> outermost_mems(const std::vector<Object*>& objects,
                                          const Test& is_there) {
  std::vector<const Object*> mems;
  for (const Object* object : objects) {
    if (object->type != HandleType::mem || !is_there(*object) ||
        info(object->creation().function()).function_class != FunctionClass::replayed) {
      continue;
    }
    const Object* parent = object->made_from(HandleType::mem);
    if (parent == nullptr || !is_there(*parent)) mems.push_back(object);
  }
  return mems;
}

/// What the host has mapped for writing, by the buffer that is no sub-buffer.
std::map<const Object*, Ranges> mapped_parts(const std::vector<Object*>& objects) {
  std::map<const Object*, Ranges> parts;
  for (const Object* mem : objects) {
    for (const Step& step : mem->maps) {
      const Record map = step.call.get();
      if (map.get(Field::mapFlags) == ur::map_flag::read) continue;
      const Object* parent = mem->made_from(HandleType::mem);
      const std::uint64_t begin =
          mem->creation().child(Field::pRegion).get(Field::origin) + map.get(Field::offset);
      Ranges& part = parts[parent != nullptr ? parent : mem];
      part = part | Range{begin, begin + map.get(Field::size)};
    }
  }
  return parts;
}

/// Nothing if the driver does not give the host that variable.
std::optional<std::vector<std::byte>> read_variable(const runtime::Runtime& runtime, Place place,
                                                    Handle program, const std::string& name,
                                                    std::uint64_t size) {
  Handle queue = 0;
  if (name.empty() || size == 0 ||
      runtime.call(Function::urQueueCreate, {{Field::hContext, place.context},
                                             {Field::hDevice, place.device},
                                             {Field::phQueue, &queue}}) != ur::result::success) {
    return std::nullopt;
  }
  Address address = 0;
  std::uint64_t told = 0;
  runtime.call(Function::urProgramGetGlobalVariablePointer,
               {{Field::hDevice, place.device},
                {Field::hProgram, program},
                {Field::pGlobalVariableName, name.c_str()},
                {Field::pGlobalVariableSizeRet, &told},
                {Field::ppGlobalVariablePointerRet, &address}});
  std::vector<std::byte> bytes(address != 0 && told != 0 ? told : size);
  const Result result =
      runtime.call(Function::urEnqueueDeviceGlobalVariableRead, {{Field::hQueue, queue},
                                                                 {Field::hProgram, program},
                                                                 {Field::name, name.c_str()},
                                                                 {Field::blockingRead, true},
                                                                 {Field::count, bytes.size()},
                                                                 {Field::pDst, bytes.data()}});
  runtime.call(Function::urQueueRelease, {{Field::hQueue, queue}});
  return result == ur::result::success ? std::optional(std::move(bytes)) : std::nullopt;
}

/// Calls visit(place, name, value) for each variable that may have been written.
template <typename Visit>
void for_each_variable(const Session& session, const Object& program, const Visit& visit) {
  for (const Place place : program.variables.places) {
    for (const auto& [name, size] : program.variables.sizes) {
      visit(place, name, read_variable(session.runtime, place, program.handle, name, size));
    }
  }
}

Range range_of(const std::vector<std::byte>& bytes) {
  return {address_of(bytes.data()), address_of(bytes.data()) + bytes.size()};
}

void write_variables(Session& session, Scribe& scribe, Object& program) {
  Variables& variables = program.variables;
  if (variables.places.empty()) return;
  if (!variables.are_all_known) {
    variables.only_saved.emplace();
    session.journal.problem(fb::Severity::caveat, CallId::none,
                            "a program has no SPIR-V, so the window lacks what earlier kernels "
                            "wrote to its variables, if it has any that the host never named");
  }
  for_each_variable(session, program, [&](Place place, const std::string& name, const auto& value) {
    if (!value) {
      variables.lost_because = format(
          "its program has a variable{} that the driver does not let urr read, and that kernels "
          "before the window may have written",
          name.empty() ? "" : format(" \"{}\"", demangle(name)));
      return;
    }
    if (variables.only_saved) variables.only_saved->insert(name);
    scribe.queue(place);
    session.memory.record_input(scribe.thread(), range_of(*value));
    scribe.run(place, Function::urEnqueueDeviceGlobalVariableWrite,
               {{Field::hProgram, program.handle},
                {Field::name, name.c_str()},
                {Field::count, value->size()},
                {Field::pSrc, value->data()}});
  });
}

void write_variable_results(Session& session, Scribe& scribe, const Object& program) {
  // What the host cannot read is no result.
  if (!program.variables.lost_because.empty()) return;
  for_each_variable(session, program, [&](Place place, const std::string& name, const auto& value) {
    const auto& saved = program.variables.only_saved;
    if (!value || (saved && !saved->contains(name))) return;
    const CallId read = scribe.run(place, Function::urEnqueueDeviceGlobalVariableRead,
                                   {{Field::hProgram, program.handle},
                                    {Field::name, name.c_str()},
                                    {Field::count, value->size()},
                                    {Field::pDst, value->data()}});
    session.journal.contents(range_of(*value), own_memory, [&](Builder& builder, auto data, Range) {
      session.journal.note(builder, fb::CreateDownload(builder, number(read), data));
    });
  });
}

void write_preset(Session& session, Place place, Handle mem, Range range, CallId made_by) try {
  std::vector<std::byte> bytes;
  const auto source = [&](Range run) {
    read_device_memory(session, place, mem, run, bytes);
    session.memory.mark_escapes(bytes);
    return Bytes(bytes);
  };
  session.journal.contents(range, source, [&](Builder& builder, auto contents, Range) {
    session.journal.note(builder, fb::CreatePreset(builder, mem, contents));
  });
} catch (const Error& error) {
  throw Error("for the memory that call {} of the run made, {}", made_by, error.what());
}

/// A queue of urr's own would keep its context alive.
void release_side_queues(Session& session, const std::vector<Object*>& objects) {
  for (const Object* object : objects) {
    if (object->type == HandleType::context) session.side_queues.release(object->handle);
  }
}

}  // namespace

void write_objects(Session& session, const Ledger& ledger, Scribe& scribe, bool with_data) {
  // In their first order, since a handle may have gone from one object to another.
  std::map<std::uint64_t, std::function<void()>> actions;
  const auto add = [&](const Step& step) {
    actions[step.order] = [&] { write_step(session, scribe, step, with_data); };
  };
  for (const Object* object : ledger.objects()) {
    std::ranges::for_each(object->steps, add);
    for (const auto& [key, step] : object->settings) add(step);
    if (object->references == 0 && !object->is_pinned()) {
      actions[object->released_at] = [&scribe, object] { write_release(scribe, *object); };
    }
  }
  for (const auto& [key, step] : ledger.settings()) add(step);
  for (const Ledger::Usm* usm : ledger.allocations()) {
    actions[usm->step.order] = [&scribe, usm] { write_allocation(scribe, *usm); };
  }
  session.devices.start_over();
  for (const auto& [order, action] : actions) action();
}

std::uint64_t write_contents(Session& session, const Ledger& ledger, Scribe& scribe) {
  const std::vector<Object*> objects = ledger.objects();
  const std::vector<const Ledger::Usm*> allocations = ledger.allocations();
  // Replay's copy holds only the fill, so a command that reaches it finds all else as changed.
  for (const Ledger::Usm* usm : allocations) {
    if (is_device_memory(*usm)) continue;
    add_shadow(session, *usm->allocation, runtime::usm_kind(usm->step.call.get().function()),
               PageTracker::is_wanted_for(usm->allocation->range.size()) && !has_outside_writers());
    usm->allocation->shadow->suspect(usm->allocation->shadow->whole());
    session.memory.add(usm->allocation);
  }
  session.device_writes.watch_all();

  std::uint64_t bytes = 0;
  for (const Ledger::Usm* usm : allocations) {
    if (!is_device_memory(*usm)) continue;
    write_preset(session, usm->allocation->place, 0, usm->allocation->range, usm->step.original);
    bytes += usm->allocation->range.size();
  }
  const auto is_readable = [](const Object& mem) { return mem.references > 0 || mem.is_pinned(); };
  for (const Object* mem : outermost_mems(objects, is_readable)) {
    const std::uint64_t size = session.mems[mem->handle].shape.bytes();
    write_preset(session, place_of(session, *mem), mem->handle, {0, size},
                 mem->steps.front().original);
    bytes += size;
  }
  for (Object* object : objects) {
    write_variables(session, scribe, *object);
    const auto mark_constants = [&](const Step& step) {
      for (const Record& constant : step.call.get().children(Field::pSpecConstants)) {
        session.memory.mark_escapes(constant.array<std::byte>(Field::pValue));
      }
    };
    std::ranges::for_each(object->steps, mark_constants);
    for (const auto& [key, step] : object->settings) mark_constants(step);
  }
  release_side_queues(session, objects);
  return bytes;
}

void write_state(Session& session, const Ledger& ledger, Scribe& scribe) {
  for (const Object* object : ledger.objects()) {
    if (object->references == 0) {
      if (object->is_pinned()) write_release(scribe, *object);
      continue;
    }
    for (int extra = 1; extra < object->references; ++extra) {
      scribe.make(object->retains, {{info(object->retains).retains, object->handle}});
    }
    for (const auto& [index, argument] : object->arguments) {
      const ObjectPointer target = argument.object ? argument.object->lock() : nullptr;
      if (argument.object && (!target || target->references == 0)) continue;
      scribe.repeat(argument.call, argument.original);
    }
    for (const Step& step : object->maps) {
      const Record map = step.call.get();
      const Address address = map.get(Field::ppRetMap);
      scribe.run(place_of(session, *object), Function::urEnqueueMemBufferMap,
                 {{Field::hBuffer, object->handle},
                  {Field::mapFlags, map.get(Field::mapFlags)},
                  {Field::offset, map.get(Field::offset)},
                  {Field::size, map.get(Field::size)},
                  {Field::ppRetMap, &address}});
    }
  }
}

void write_results(Session& session, const Ledger& ledger, Scribe& scribe) {
  const std::vector<Object*> objects = ledger.objects();
  for (const Ledger::Usm* usm : ledger.allocations()) {
    if (!is_device_memory(*usm)) continue;
    record_output(session, CallId::none, usm->allocation->place, 0, usm->allocation->range);
  }
  std::map<const Object*, Ranges> mapped = mapped_parts(objects);
  const auto is_held = [](const Object& mem) { return mem.references > 0; };
  for (const Object* mem : outermost_mems(objects, is_held)) {
    const Object* parent = mem->made_from(HandleType::mem);
    const std::uint64_t origin = mem->creation().child(Field::pRegion).get(Field::origin);
    const Ranges whole(Range{origin, origin + session.mems[mem->handle].shape.bytes()});
    const Ranges ranges = (whole - mapped[parent != nullptr ? parent : mem]).shifted(-origin);
    if (ranges.empty()) continue;
    record_output(session, CallId::none, place_of(session, *mem), mem->handle, ranges);
  }
  // A context of the window's start may have left its handle to another.
  scribe.drop_queues();
  for (const Object* object : objects) write_variable_results(session, scribe, *object);
  release_side_queues(session, objects);
}

}  // namespace urr::capture
