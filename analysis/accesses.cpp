#include "analysis/accesses.hpp"

#include <unordered_set>

#include "analysis/dependencies.hpp"
#include "support/error.hpp"

namespace urr::analysis {

using namespace schema;

namespace {

using Route = Access::Route;
constexpr std::uint64_t unbounded = Memory::unbounded;

Box box_over(Range range) {
  return {.start = range.begin, .width = range.size()};
}

/// `start + count * pitch`, or `unbounded` if that is less.
std::uint64_t advanced(std::uint64_t start, std::uint64_t count, std::uint64_t pitch) {
  return std::min<__uint128_t>(start + __uint128_t{count} * pitch, unbounded);
}

Box checked_box(const Record& call, const Operand& operand, const MemoryShape& image) try {
  if (operand.region != Field::none || operand.height != Field::none) {
    return box_of(call, operand, image);
  }
  const Field start = operand.pointer != Field::none ? operand.pointer : operand.offset;
  return {.start = call.get(start), .width = call.get(operand.width)};
} catch (const Unsupported&) {
  return {.start = call.get(operand.pointer), .width = unbounded};
}

bool fits(const Record& origin, const Record& region, const MemoryShape& image) {
  return advanced(origin.get(Field::x), 1, region.get(Field::width)) <= image.pixels[0] &&
         advanced(origin.get(Field::y), 1, region.get(Field::height)) <= image.pixels[1] &&
         advanced(origin.get(Field::z), 1, region.get(Field::depth)) <= image.pixels[2];
}

Memory::Kind usm_kind(Function function) {
  switch (function) {
    case Function::urUSMHostAlloc:
    case Function::urEnqueueUSMHostAllocExp: return Memory::Kind::host_usm;
    case Function::urUSMSharedAlloc:
    case Function::urEnqueueUSMSharedAllocExp: return Memory::Kind::shared_usm;
    default: return Memory::Kind::device_usm;
  }
}

}  // namespace

std::string Memory::name() const {
  if (kind == Kind::ordinary) return "host memory";
  if (kind == Kind::device_global) return format("device global {}", variable);
  return format("{}#{}", is_usm() ? "usm" : "mem", number);
}

Range Access::hull() const {
  if (box.width == 0 || box.height == 0 || box.depth == 0) return {box.start, box.start};
  const std::uint64_t row_end = advanced(box.start, 1, box.width);
  return {
      std::min(box.start, unbounded - 1),
      advanced(advanced(row_end, box.height - 1, box.row_pitch), box.depth - 1, box.slice_pitch)};
}

Accesses::Accesses(trace::Reader& reader) : reader_(&reader), launches_(reader) {
  make(Memory::Kind::ordinary, CallId::none).size = unbounded;
}

std::span<const Operation> Accesses::add(const trace::Call& call) {
  const Record& record = call.arguments;
  const Function function = call.function();
  const Role role = info(function).role;
  if (call.stamp.failed()) return {};
  if (!is_queued(function)) {
    launches_.add(call);
    if (role != Role::set_argument) follow_objects(call);
    return {};
  }

  std::size_t count = 1;
  if (role == Role::run_graph) {
    const Handle device = devices_[record.get(Field::hQueue)];
    const std::vector<Entry>& entries = command_buffers_[record.get(Field::hCommandBuffer)].entries;
    count = entries.size();
    if (operations_.size() < count) operations_.resize(count);
    for (std::size_t index = 0; index < count; ++index) {
      const Entry& entry = entries[index];
      describe(operations_[index], entry.call, entry.record.get(),
               entry.launch ? &*entry.launch : nullptr, device);
      operations_[index].after = entry.after;
      spread_pointers(operations_[index], entry.record.get());
    }
  } else {
    spread_pointers(attempted(call), record);
    if (role != Role::launch && role != Role::transfer) follow_objects(call);
  }

  const std::span operations(operations_.data(), count);
  if (const auto input = inputs_.extract(call.stamp.thread)) {
    for (const Operation& operation : operations) {
      if (operation.launch != nullptr || operation.accesses.empty()) continue;
      pointers_[operation.accesses.back().memory].insert(input.mapped().begin(),
                                                         input.mapped().end());
    }
  }
  return operations;
}

const Operation& Accesses::attempted(const trace::Call& call) {
  const Record& record = call.arguments;
  describe(operations_.front(), call.id, record,
           takes_kernel(record) ? &launches_.launch_of(call) : nullptr,
           devices_[record.get(Field::hQueue)]);
  return operations_.front();
}

void Accesses::follow_objects(const trace::Call& call) {
  const Record& record = call.arguments;
  switch (info(call.function()).role) {
    case Role::allocate: return add_allocation(call);
    case Role::append: return append(call);
    case Role::create_graph:
      // The events that order a captured graph are not followed, so it counts as in order.
      command_buffers_[record.get(Field::phCommandBuffer)] = {
          record.has(Field::hQueue) ||
          record.child(Field::pCommandBufferDesc).get(Field::isInOrder) != 0};
      return;
    case Role::free: {
      Memory* memory = at(record.get(Field::pMem));
      if (memory != nullptr && memory->is_live() && memory->address == record.get(Field::pMem)) {
        memory->freed = call.id;
        pointers_.erase(memory);
      }
      return;
    }
    default: break;
  }
  switch (call.function()) {
    case Function::urQueueCreate:
    case Function::urQueueCreateWithNativeHandle:
      devices_[record.get(Field::phQueue)] = record.get(Field::hDevice);
      return;
    case Function::urMemBufferCreate:
    case Function::urMemImageCreate:
    case Function::urMemBufferPartition:
    case Function::urMemBufferCreateWithNativeHandle:
    case Function::urMemImageCreateWithNativeHandle: return add_mem(call);
    case Function::urMemRetain: ++mems_[record.get(Field::hMem)].references; return;
    case Function::urMemRelease: return release_mem(record.get(Field::hMem), call.id);
    case Function::urEnqueueMemBufferMap: {
      const std::uint64_t offset = record.get(Field::offset);
      mems_[record.get(Field::hBuffer)].maps.push_back(
          {record.get(Field::ppRetMap),
           {offset, offset + record.get(Field::size)},
           record.get(Field::mapFlags) != ur::map_flag::read});
      return;
    }
    case Function::urEnqueueMemUnmap: {
      auto& maps = mems_[record.get(Field::hMem)].maps;
      const auto map = std::ranges::find(maps, record.get(Field::pMappedPtr), &Mem::Map::address);
      if (map != maps.end()) maps.erase(map);
      return;
    }
    case Function::urProgramGetGlobalVariablePointer: {
      Memory& memory =
          variable(launches_.origin_of(record.get(Field::hProgram)), record.get(Field::hDevice),
                   record.text(Field::pGlobalVariableName));
      const std::uint64_t size = record.get(Field::pGlobalVariableSizeRet);
      if (size != 0) memory.size = std::min(size, unbounded);
      memory.address = record.get(Field::ppGlobalVariablePointerRet);
      if (memory.address == 0 || memory.address >= unbounded) return;
      addresses_.insert({memory.address, advanced(memory.address, 1, size)}, &memory);
      return;
    }
    case Function::urCommandBufferAppendNativeCommandExp: return append(call);
    case Function::urCommandBufferUpdateKernelLaunchExp: {
      CommandBuffer& buffer = command_buffers_[record.get(Field::hCommandBuffer)];
      for (const Record& change : record.children(Field::pUpdateKernelLaunch)) {
        const auto found = buffer.by_command.find(updated_command(record, change));
        if (found == buffer.by_command.end()) continue;
        launches_.update(*buffer.entries[found->second].launch, change, call.id);
      }
      return;
    }
    default: return;
  }
}

Memory& Accesses::make(Memory::Kind kind, CallId call) {
  const auto index = static_cast<std::uint32_t>(memories_.size());
  return memories_.emplace_back(Memory{.kind = kind, .index = index, .created = call});
}

void Accesses::add_allocation(const trace::Call& call) {
  const Address address = call.arguments.get(Field::ppMem);
  const std::uint64_t size = allocation_size(call.arguments);
  if (address == 0 || address + size < address) return;
  Memory& memory = make(usm_kind(call.function()), call.id);
  memory.created_by = call.function();
  memory.number = ++allocation_count_;
  memory.address = address;
  memory.size = std::min(size, unbounded);
  memory.pitch = call.arguments.get(Field::pResultPitch);
  for (Memory* displaced : addresses_.insert({address, address + size}, &memory)) {
    // A pointer that was stored for the old allocation now leads to the new one.
    memory.has_escaped = memory.has_escaped || displaced->has_escaped;
    // It went with its context or its pool.
    if (displaced->is_live()) displaced->freed = call.id;
  }
}

void Accesses::add_mem(const trace::Call& call) {
  const Record& record = call.arguments;
  const Handle handle = record.get(Field::phBuffer) | record.get(Field::phMem);
  if (handle == 0) return;
  ++mem_count_;
  Mem mem{.shape = shape_of(record)};
  const bool is_sized = call.function() != Function::urMemBufferCreateWithNativeHandle;
  const std::uint64_t size = is_sized ? std::min(mem.shape.bytes(), unbounded) : unbounded;
  if (call.function() == Function::urMemBufferPartition) {
    mem.parent = record.get(Field::hBuffer);
    Mem& parent = mems_[mem.parent];
    ++parent.references;
    mem.memory = parent.memory;
    mem.part.begin =
        advanced(parent.part.begin, 1, record.child(Field::pRegion).get(Field::origin));
  } else {
    mem.memory = &make(mem.shape.is_image ? Memory::Kind::image : Memory::Kind::buffer, call.id);
    mem.memory->created_by = call.function();
    mem.memory->number = mem_count_;
    mem.memory->handle = handle;
    mem.memory->size = size;
    if (mem.shape.is_image) mem.memory->pitch = mem.shape.pixel_size * mem.shape.pixels[0];
    if (auto input = inputs_.extract(call.stamp.thread)) {
      pointers_[mem.memory] = std::move(input.mapped());
    }
  }
  mem.part.end = advanced(mem.part.begin, 1, size);
  mems_[handle] = std::move(mem);
}

void Accesses::release_mem(Handle handle, CallId call) {
  // A sub-buffer holds a reference to its parent.
  for (Mem* mem = &mems_[handle]; --mem->references == 0; mem = &mems_[mem->parent]) {
    if (mem->parent != 0) continue;
    if (mem->memory != nullptr) mem->memory->freed = call;
    pointers_.erase(mem->memory);
    return;
  }
}

void Accesses::append(const trace::Call& call) {
  const Record& record = call.arguments;
  CommandBuffer& buffer = command_buffers_[record.get(Field::hCommandBuffer)];
  const auto place = static_cast<std::uint32_t>(buffer.entries.size());
  Entry& entry = buffer.entries.emplace_back(call.id, OwnedRecord(call.buffer));
  if (record.has(Field::hKernel)) {
    entry.launch = launches_.launch_of(call);
    if (const Handle command = record.get(Field::phCommand)) buffer.by_command[command] = place;
  }
  if (buffer.in_order) {
    if (place != 0) entry.after = {place - 1};
    return;
  }
  for (const std::uint32_t point : record.array<std::uint32_t>(Field::pSyncPointWaitList)) {
    const auto found = buffer.by_sync_point.find(point);
    if (found != buffer.by_sync_point.end()) entry.after.push_back(found->second);
  }
  if (record.has(Field::pSyncPoint)) buffer.by_sync_point[record.get(Field::pSyncPoint)] = place;
}

Memory& Accesses::variable(CallId program, Handle device, std::string_view name) {
  auto& known = variables_[{program, device}];
  if (const auto found = known.find(name); found != known.end()) return *found->second;
  Memory& memory = make(Memory::Kind::device_global, program);
  memory.size = unbounded;
  memory.variable = name;
  known.emplace(name, &memory);
  return memory;
}

Memory* Accesses::at(Address address) {
  const auto* slot = addresses_.find(address);
  return slot != nullptr ? slot->entry : nullptr;
}

std::pair<const Memory*, Range> Accesses::find_mem(Handle mem) const {
  const auto found = mems_.find(mem);
  if (found == mems_.end()) return {};
  return {found->second.memory, found->second.part};
}

void Accesses::describe(Operation& operation, CallId call, const Record& record,
                        const Launch* launch, Handle device) {
  const Function function = record.function();
  const FunctionInfo& about = info(function);
  operation.call = call;
  operation.function = function;
  operation.device = device;
  operation.launch = launch;
  operation.accesses.clear();
  operation.after.clear();
  operation.is_opaque = about.function_class == FunctionClass::unreplayable;
  if (launch != nullptr) return add_kernel(operation);
  if (about.role == Role::map || about.role == Role::unmap) return add_mapping(operation, record);
  add_operand(operation, record, false);
  add_operand(operation, record, true);
}

void Accesses::add_kernel(Operation& operation) {
  static const spirv::Parameter unknown;
  const Launch& launch = *operation.launch;
  const spirv::Kernel& facts = launch.code->facts;
  for (std::uint32_t index = 0; index < launch.arguments.size(); ++index) {
    const Argument& argument = launch.arguments[index];
    const bool is_described = index < facts.parameters.size();
    const spirv::Parameter& parameter = is_described ? facts.parameters[index] : unknown;
    Access access{.route = Route::argument,
                  .reads = true,
                  .writes = parameter.may_write && !argument.is_read_only,
                  .argument = index};
    if (argument.kind == Argument::Kind::pointer && argument.word != 0) {
      add_pointer(operation, argument.word, access);
    } else if (argument.kind == Argument::Kind::mem && argument.word != 0) {
      Access& added =
          add_mem_access(operation, argument.word, {.width = mems_[argument.word].part.size()});
      added.route = access.route;
      added.reads = true;
      added.writes = access.writes;
      added.argument = index;
    }

    // Numbers and padding may hold anything, so only a pointer that is used may dangle.
    const Bytes value = argument.value;
    const auto& used = parameter.used_pointers;
    access.route = Route::inside_argument;
    if (value.size() < sizeof(Address)) continue;
    addresses_.scan(value, 0, 1, [&](std::size_t place, Address pointer, const auto& slot) {
      access.place = place;
      if (slot.entry->is_live() && std::ranges::count(used, place) == 0) {
        add_pointer(operation, pointer, access);
      }
    });
    for (const std::uint32_t place : used) {
      if (place + sizeof(Address) > value.size() || load<Address>(&value[place]) == 0) continue;
      access.place = place;
      add_pointer(operation, load<Address>(&value[place]), access);
    }
  }
  if (!facts.may_use_device_globals) return;
  for (const auto& [name, memory] : variables_[{launch.program, operation.device}]) {
    operation.accesses.push_back({.memory = memory,
                                  .box = {.width = memory->size},
                                  .route = Route::device_global,
                                  .reads = true,
                                  .writes = true});
  }
}

void Accesses::add_pointer(Operation& operation, Address pointer, Access access) {
  Memory* memory = at(pointer);
  if (memory != nullptr && memory->is_live()) {
    memory->has_escaped = true;
    access.memory = memory;
    access.box.width = memory->size;
    access.pointer = pointer - memory->address;
  } else {
    access.memory = &memories_.front();
    access.freed = memory;
    access.box.start = access.pointer = pointer;
  }
  operation.accesses.push_back(access);
}

Access& Accesses::add_mem_access(Operation& operation, Handle handle, const Box& box) {
  const Mem& mem = mems_[handle];
  Access& access = operation.accesses.emplace_back(&memories_.front());
  access.mem = handle;
  if (mem.memory == nullptr || mem.references <= 0) {
    access.freed = mem.memory;
    return access;
  }
  access.memory = mem.memory;
  access.box = box;
  access.box.start = advanced(box.start, 1, mem.part.begin);
  access.pointer = mem.part.begin;
  access.is_out_of_range = access.hull().end > mem.part.end;
  return access;
}

void Accesses::add_operand(Operation& operation, const Record& record, bool is_target) {
  const FunctionInfo& about = info(operation.function);
  const Operand& operand = is_target ? about.target : about.source;
  const MemoryShape image =
      operand.image != Field::none ? mems_[record.get(operand.image)].shape : MemoryShape{};

  if (operand.buffer != Field::none) {
    Box box = checked_box(record, operand, image);
    const Record origin = image.is_image ? record.child(operand.origin) : Record();
    if (origin) {
      box.row_pitch = image.pixel_size * image.pixels[0];
      box.slice_pitch = box.row_pitch * image.pixels[1];
      box.start = image.pixel_size * origin.get(Field::x) + box.row_pitch * origin.get(Field::y) +
                  box.slice_pitch * origin.get(Field::z);
    }
    Access& access = add_mem_access(operation, record.get(operand.buffer), box);
    if (origin) access.is_out_of_range = !fits(origin, record.child(operand.region), image);
  } else if (operand.pointer != Field::none) {
    Access& access =
        operation.accesses.emplace_back(&memories_.front(), checked_box(record, operand, image));
    const Memory* memory = at(record.get(operand.pointer));
    if (memory != nullptr && !memory->is_live()) {
      access.freed = memory;
    } else if (memory != nullptr) {
      // The recorder adds a byte to each request, so what follows it cannot be other memory.
      const bool owns_its_end = memory->is_usm() && memory->pitch == 0;
      if (owns_its_end || access.box.start < memory->address + memory->size) {
        access.memory = memory;
        access.box.start -= memory->address;
        access.is_out_of_range = access.box.width != 0 && access.hull().end > memory->size;
      }
    }
  } else if (about.role == Role::transfer && record.has(Field::hProgram)) {
    const Memory& memory = variable(launches_.origin_of(record.get(Field::hProgram)),
                                    operation.device, record.text(Field::name));
    Access& access = operation.accesses.emplace_back(
        &memory, Box{.start = record.get(Field::offset), .width = record.get(Field::count)});
    access.is_out_of_range = access.hull().end > memory.size;
  } else {
    return;
  }
  operation.accesses.back().reads = !is_target;
  operation.accesses.back().writes = is_target;
}

/// A map reads, and the unmap of a writable map writes.
void Accesses::add_mapping(Operation& operation, const Record& record) {
  if (operation.function == Function::urEnqueueMemBufferMap) {
    const Box box{.start = record.get(Field::offset), .width = record.get(Field::size)};
    add_mem_access(operation, record.get(Field::hBuffer), box).reads = true;
    return;
  }
  const Handle handle = record.get(Field::hMem);
  const auto& maps = mems_[handle].maps;
  const auto map = std::ranges::find(maps, record.get(Field::pMappedPtr), &Mem::Map::address);
  if (map == maps.end()) return;
  Access& access = add_mem_access(operation, handle, box_over(map->range));
  access.writes = map->is_writable;
  access.reads = !map->is_writable;
}

void Accesses::spread_pointers(const Operation& operation, const Record& record) {
  if (!reader_->summary().inspects_addresses || operation.accesses.empty()) return;
  if (operation.launch != nullptr) {
    const KernelCode& code = *operation.launch->code;
    if (!code.spirv || !code.facts.may_inspect_addresses) return;
    for (const Access& holder : operation.accesses) {
      if (!holder.writes) continue;
      std::set<Address>& held = pointers_[holder.memory];
      for (const Access& other : operation.accesses) {
        if (other.memory != holder.memory) held.insert(other.memory->address);
      }
    }
    return;
  }
  const Memory* source = operation.accesses.front().memory;
  const Memory* target = operation.accesses.back().memory;
  if (const Bytes pattern = record.array<std::byte>(Field::pPattern); pattern.size() >= 8) {
    scan(pattern, 0, pointers_[target]);
  }
  if (source == target || source->kind == Memory::Kind::ordinary || !pointers_.contains(source)) {
    return;
  }
  const std::set<Address>& copied = pointers_[source];
  pointers_[target].insert(copied.begin(), copied.end());
}

void Accesses::scan(Bytes bytes, std::size_t first, std::set<Address>& found) {
  const std::size_t step = reader_->summary().unaligned_pointers ? 1 : 8;
  addresses_.scan(bytes, first % step, step, [&](std::size_t, Address, auto& slot) {
    slot.entry->has_escaped = true;
    found.insert(slot.range.begin);
  });
}

void Accesses::add(const fb::Note& note) {
  if (!reader_->summary().inspects_addresses) return;
  const auto scan_contents = [&](const fb::Contents* contents, std::set<Address>& found) {
    if (contents == nullptr) return;
    const std::vector<std::byte> data = reader_->read(trace::extents_of(*contents));
    Bytes rest = data;
    for (const fb::Run& run : trace::span_of(contents->runs())) {
      const Bytes bytes = rest.first(std::min<std::uint64_t>(run.size(), rest.size()));
      rest = rest.subspan(bytes.size());
      scan(bytes, 0, found);
      if (run.address() % 8 != 0) scan(bytes, -run.address() % 8, found);
    }
  };
  if (const fb::Input* input = note.body_as_Input()) {
    std::set<Address>& found = inputs_[input->thread()];
    scan_contents(input->contents(), found);
    if (input->references() != nullptr && !input->references()->empty()) {
      const std::set<Address>& downloaded = pointers_[&memories_.front()];
      found.insert(downloaded.begin(), downloaded.end());
    }
  } else if (const fb::Change* change = note.body_as_Change()) {
    scan_contents(change->contents(), pointers_[at(change->allocation())]);
  } else if (const fb::Preset* preset = note.body_as_Preset()) {
    const auto runs = trace::span_of(preset->contents()->runs());
    if (runs.empty()) return;
    scan_contents(
        preset->contents(),
        pointers_[preset->mem() != 0 ? find_mem(preset->mem()).first : at(runs.front().address())]);
  }
}

std::vector<const Memory*> Accesses::followed(const Operation& operation, std::size_t limit) {
  std::vector<const Memory*> found;
  if (operation.launch == nullptr || !operation.launch->code->facts.may_follow_pointers) {
    return found;
  }
  std::unordered_set<const Memory*> known;
  const auto visit = [&](const Memory* holder) {
    const auto held = pointers_.find(holder);
    if (held == pointers_.end() || holder->kind == Memory::Kind::ordinary) return;
    for (auto next = held->second.begin(); next != held->second.end() && found.size() < limit;) {
      const Memory* memory = at(*next++);
      if (memory != nullptr && memory->is_live() && known.insert(memory).second) {
        found.push_back(memory);
      }
    }
  };
  for (const Access& access : operation.accesses) visit(access.memory);
  for (std::size_t next = 0; next < found.size();) visit(found[next++]);
  return found;
}

}  // namespace urr::analysis
