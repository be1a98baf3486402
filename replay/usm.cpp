#include "replay/usm.hpp"

#include "support/limits.hpp"

namespace urr::replay {

using runtime::UsmKind;

/// An asynchronous allocation or free is done plainly, and a marker takes its place in the queue.
void Usm::order_like(const Call& call) {
  if (!call.arguments.has(Field::hQueue)) return;
  Command command;
  commands_->enqueue_marker(call, command);
  commands_->add(call, std::move(command));
}

void Usm::place(Allocation& allocation, const Call& call) {
  static constexpr std::array functions = {Function::urUSMDeviceAlloc, Function::urUSMHostAlloc,
                                           Function::urUSMSharedAlloc};
  const Function function = functions.at(static_cast<int>(allocation.kind));
  const Record& arguments = call.arguments;
  Frame frame{};
  std::optional<Invocation> recorded;
  if (call.function() == function) {
    frame = recorded.emplace(context_->release, function, arguments, context_->objects).frame();
  }
  const Native request(context_->release, function, frame);
  request.set({{Field::hContext, allocation.place.context},
               {Field::hDevice, allocation.place.device},
               {Field::ppMem, &allocation.block}});
  if (kept_addresses_.place(allocation, function, frame)) return;

  // Kernels may depend on an address's low bits, so the allocation is shifted within a larger one
  // until they are as recorded. The byte beyond keeps end pointers apart from the next allocation.
  const std::uint64_t size = allocation.recorded.size();
  const std::uint64_t kept = std::max<std::uint64_t>(
      size < page_size ? 256 : page_size, arguments.child(Field::pUSMDesc).get(Field::align));
  request.set({Field::size, size + kept});
  if (size + kept > size && context_->runtime.call(function, frame) == ur::result::success) {
    allocation.live = allocation.block + (allocation.recorded.begin - allocation.block) % kept;
    return;
  }
  request.set({Field::size, size});
  context_->check(context_->runtime.call(function, frame));
  allocation.live = allocation.block;
}

void Usm::fill(Allocation& allocation) {
  const std::uint64_t size = allocation.recorded.size();
  if (allocation.kind == UsmKind::device) {
    if (context_->fill < 0) return;
    if (!commands_->device_is_free()) return context_->note_unfilled(allocation.made_by);
    context_->check(context_->side_queues.fill(allocation.place, allocation.live, size,
                                               static_cast<std::byte>(context_->fill)));
    return;
  }
  const std::span memory(pointer_to(allocation.live), size);
  fill_lazily(memory, context_->host_fill);
  const Handle context = allocation.place.context;
  PageTracker* tracker = PageTracker::is_wanted_for(size) && commands_->device_is_free()
                             ? context_->tracking.tracker_for(
                                   context, context_->context_devices[context], allocation.kind)
                             : nullptr;
  allocation.expected = std::make_unique<ExpectedMemory>(context_->expected, memory, tracker);
}

void Usm::add(const AllocationPointer& allocation) {
  for (const AllocationPointer& freed : context_->addresses.add(allocation)) {
    host_->inherit_pointers(*allocation, *freed);
  }
}

std::shared_ptr<void> Usm::hold_owners(Handle context, Handle pool) {
  const std::pair handles(context, pool);
  if (auto held = last_owners_.lock(); held && last_owner_handles_ == handles) return held;
  // The pool goes first, as it may need its context.
  auto held = std::make_shared<std::array<std::shared_ptr<void>, 2>>();
  held->front() = context_->hold(Function::urContextRetain, Function::urContextRelease,
                                 {Field::hContext, context});
  if (pool != 0) {
    held->back() =
        context_->hold(Function::urUSMPoolRetain, Function::urUSMPoolRelease, {Field::pPool, pool});
  }
  last_owners_ = held;
  last_owner_handles_ = handles;
  return held;
}

void Usm::allocate(const Call& call) {
  const Record& arguments = call.arguments;
  const Address address = arguments.get(Field::ppMem);
  const std::uint64_t size = allocation_size(arguments);
  if (address + size > address && address != 0) {
    const auto allocation =
        std::make_shared<Allocation>(call.id, runtime::usm_kind(call.function()));
    allocation->recorded = {address, address + size};
    allocation->place =
        arguments.has(Field::hQueue)
            ? context_->queue_places[context_->live(HandleType::queue, call, Field::hQueue)]
            : runtime::Place{context_->live(HandleType::context, call, Field::hContext),
                             context_->live(HandleType::device, call, Field::hDevice)};
    if (allocation->kind != UsmKind::device) limits::require_memory(size, "the allocation");
    place(*allocation, call);
    allocation->owners = hold_owners(allocation->place.context,
                                     context_->live(HandleType::usm_pool, call, Field::pool));
    fill(*allocation);
    add(allocation);
  }
  order_like(call);
}

void Usm::free(const Call& call) {
  order_like(call);
  const Address address = call.arguments.get(Field::pMem);
  Allocation* allocation = context_->addresses.find(address);
  // A free counts from its entry, so this may be one that went on to fail.
  if (allocation == nullptr || !allocation->is_live || allocation->recorded.begin != address ||
      allocation->block == 0) {
    return;
  }
  const Handle context = allocation->place.context;
  const auto free_block = [&runtime = context_->runtime, context, block = allocation->block] {
    return runtime.call(Function::urUSMFree, {{Field::hContext, context}, {Field::pMem, block}});
  };
  const auto owners = std::exchange(allocation->owners, {});
  context_->addresses.remove(*allocation);
  if (!call.arguments.has(Field::hQueue)) return context_->check(free_block());
  commands_->keep_while_in_use({nullptr, [free_block, owners](void*) { free_block(); }});
}

void Usm::manage_pool(const Call& call) {
  const Record& arguments = call.arguments;
  const bool lacks_pool =
      arguments.has(Field::hPool) && context_->live(HandleType::usm_pool, call, Field::hPool) == 0;
  Handle made = 0;
  if (!lacks_pool && context_->runtime.has(call.function())) {
    const Invocation invocation(context_->release, call.function(), arguments, context_->objects);
    if (context_->issue(invocation) == ur::result::success) {
      made = invocation.pointee(Field::pPool) | invocation.pointee(Field::ppPool);
    }
  }
  context_->objects.bind(HandleType::usm_pool,
                         arguments.get(Field::pPool) | arguments.get(Field::ppPool), made);
}

void Usm::find_device_global(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  std::size_t size = 0;
  invocation.set({Field::pGlobalVariableSizeRet, &size});
  context_->check(context_->issue(invocation));

  const Address address = call.arguments.get(Field::ppGlobalVariablePointerRet);
  const auto context = context_->runtime.query<Handle>(
      Function::urProgramGetInfo, {{Field::hProgram, invocation.get(Field::hProgram)},
                                   {Field::propName, ur::program_info::context}});
  if (address == 0 || address + size < address) return;
  const auto variable = std::make_shared<Allocation>(
      call.id, UsmKind::device, true,
      runtime::Place{context.value_or(0), invocation.get(Field::hDevice)},
      Range{address, address + size}, invocation.pointee(Field::ppGlobalVariablePointerRet));
  variable->owners = context_->hold(Function::urProgramRetain, Function::urProgramRelease,
                                    {Field::hProgram, invocation.get(Field::hProgram)});
  add(variable);
}

}  // namespace urr::replay
