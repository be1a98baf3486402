#include "replay/queues.hpp"

namespace urr::replay {

void Queues::add_device(const fb::Device& note) {
  const DeviceChoice& choice = context_->choice;
  const Device& device =
      devices_seen_ < choice.devices.size() ? choice.devices[devices_seen_] : choice.fallback;
  ++devices_seen_;
  context_->devices[note.handle()] = {{note.backend(), trace::text_of(note.name())}, device};
  if (partitioned_.erase(note.handle()) == 0) {
    context_->objects.bind(HandleType::device, note.handle(), device.handle);
  }
}

/// Where the device does not split as the recorded one did, it stands for each of the parts.
void Queues::partition_device(const Call& call) {
  const auto recorded = call.arguments.array(Field::phSubDevices);
  if (recorded.empty() || !context_->choice.repeats_partitions) return;
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  if (invocation.get(Field::NumDevices) < recorded.size()) return;
  const bool has_split = context_->issue(invocation) == ur::result::success;
  const auto* parts = pointer_to<Handle>(invocation.get(Field::phSubDevices));
  for (std::size_t index = 0; index < recorded.size(); ++index) {
    context_->objects.bind(
        HandleType::device, recorded[index],
        has_split && parts[index] != 0 ? parts[index] : invocation.get(Field::hDevice));
    partitioned_.insert(recorded[index]);
  }
}

void Queues::create_context(const Call& call) {
  context_->repeat(call);
  auto& devices =
      context_->context_devices[context_->live(HandleType::context, call, Field::phContext)];
  devices.clear();
  for (const Handle device : call.arguments.array(Field::phDevices)) {
    devices.push_back(context_->objects.resolve(HandleType::device, device));
  }
}

void Queues::create_queue(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  std::uint64_t flags = call.arguments.child(Field::pProperties).get(Field::flags);
  flags &= ~std::uint64_t{ur::queue_flag::discard_events};
  const std::uint64_t own_flags = flags;
  if (context_->options.timing) flags |= ur::queue_flag::profiling_enable;
  const NativeStruct properties(context_->release, Struct::queue_properties,
                                {{Field::flags, flags}},
                                pointer_to(invocation.get(Field::pProperties)));
  invocation.set({Field::pProperties, properties.data()});
  context_->check(context_->issue(invocation));
  context_->objects.bind_outputs(call.arguments, invocation);
  commands_->plain_queues.add(invocation.pointee(Field::phQueue),
                              (flags & ur::queue_flag::out_of_order_exec_mode_enable) == 0);
  context_->unprofiled_flags.erase(invocation.pointee(Field::phQueue));
  if (flags != own_flags)
    context_->unprofiled_flags[invocation.pointee(Field::phQueue)] = own_flags;
  context_->queue_places[invocation.pointee(Field::phQueue)] = {invocation.get(Field::hContext),
                                                                invocation.get(Field::hDevice)};
}

/// Another thread may have added, while the program waited, a kernel that waits for the host. The
/// commands that the program did wait for have been awaited already.
void Queues::finish(const Call& call) {
  if (!commands_->any_may_wait_for_host()) context_->repeat(call);
}

void Queues::order(const Call& call) {
  Command command;
  const Role role = info(call.function()).role;
  Result result = ur::result::error_unsupported_feature;
  if (role != Role::host_task) {
    result = commands_->enqueue(
        {context_->release, call.function(), call.arguments, context_->objects}, command);
  }
  // The extended forms add only a timestamp or a hint to the plain ones.
  if (is_missing(result)) {
    const bool is_barrier = role == Role::barrier;
    Frame frame{};
    result = commands_->enqueue_part(
        call, is_barrier ? Function::urEnqueueEventsWaitWithBarrier : Function::urEnqueueEventsWait,
        frame, command = {});
  }
  context_->check(result);
  commands_->add(call, std::move(command));
}

}  // namespace urr::replay
