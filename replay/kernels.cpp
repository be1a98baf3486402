#include "replay/kernels.hpp"

#include "support/text.hpp"

namespace urr::replay {

Kernels::Kernels(Context& context, Commands& commands) : context_(&context), commands_(&commands) {
  for (const trace::KernelUse& kernel : context.reader.summary().kernels) {
    names_.emplace(kernel.name, names_.size());
  }
}

void Kernels::create(const Call& call) {
  const auto name = names_.find(std::string(call.arguments.text(Field::pKernelName)));
  const std::uint32_t index = name != names_.end() ? name->second : no_kernel;
  context_->board.issuing.kernel = index;
  context_->repeat(call);
  const Handle live = context_->live(HandleType::kernel, call, Field::phKernel);
  kernels_[live] = {live, index};
}

Kernel& Kernels::find(Handle recorded) {
  const std::uint64_t bindings = context_->objects.bindings(HandleType::kernel);
  if (last_kernel_.kernel == nullptr || last_kernel_.recorded != recorded ||
      last_kernel_.bindings != bindings) {
    last_kernel_ = {bindings, recorded,
                    &kernels_[context_->objects.resolve(HandleType::kernel, recorded)]};
  }
  return *last_kernel_.kernel;
}

void Kernels::describe(const fb::Kernel& note) {
  Kernel& kernel = find(note.handle());
  const auto pointers = trace::span_of(note.pointers());
  kernel.pointers.assign(pointers.begin(), pointers.end());
  kernel.may_wait_for_host = note.waits_on_memory();
}

KernelArgument& Kernels::read_argument(Kernel& kernel, Function setter, const Record& source) {
  const bool is_update = source.table().find(Field::hKernel) == nullptr;
  const auto either = [&](Field set, Field updated) { return is_update ? updated : set; };
  const auto live = [&](HandleType type) {
    const Handle recorded = source.get(either(Field::hArgValue, Field::hNewMemObjArg));
    return recorded != 0 ? context_->objects.resolve(type, recorded) : 0;
  };
  const auto index = static_cast<std::uint32_t>(source.get(Field::argIndex));
  KernelArgument& argument = kernel.arguments[index];
  argument.index = index;
  argument.setter = setter;
  argument.memory_access.reset();

  if (setter == Function::urKernelSetArgPointer) {
    argument.word =
        context_->addresses.relocate(source.get(either(Field::pArgValue, Field::pNewPointerArg)));
  } else if (setter == Function::urKernelSetArgSampler) {
    argument.word = live(HandleType::sampler);
  } else if (setter == Function::urKernelSetArgMemObj) {
    argument.word = live(HandleType::mem);
    if (const Record properties = source.child(Field::pProperties)) {
      argument.memory_access = properties.get(Field::memoryAccess);
    }
  } else if (setter == Function::urKernelSetArgValue) {
    const auto value = source.array<std::byte>(either(Field::pArgValue, Field::pNewValueArg));
    argument.value.assign(value.begin(), value.end());
    if (kernel.pointers.empty() && !context_->addresses.relocates_memory()) return argument;
    std::vector<std::uint32_t> typed;
    for (const fb::PointerPlace& place : kernel.pointers) {
      if (place.parameter() == index) typed.push_back(place.offset());
    }
    context_->addresses.relocate_value(argument.value, typed);
  } else {
    argument.word = source.get(Field::argSize);
  }
  return argument;
}

void Kernels::pass(Handle kernel, const KernelArgument& argument) const {
  // These take most of a trace's calls, and every release has their parameters in this order.
  Frame frame;
  const auto set = [&](std::uint64_t third, std::uint64_t fourth, std::uint64_t fifth = 0) {
    std::ranges::copy(std::array<std::uint64_t, 6>{kernel, argument.index, third, fourth, fifth},
                      frame.words.begin());
  };
  std::optional<NativeStruct> properties;
  if (argument.setter == Function::urKernelSetArgValue) {
    set(argument.value.size(), 0, address_of(argument.value.data()));
  } else if (argument.setter == Function::urKernelSetArgLocal) {
    set(argument.word, 0);
  } else if (argument.memory_access) {
    properties.emplace(context_->release, Struct::kernel_arg_mem_obj_properties,
                       Arguments{{Field::memoryAccess, *argument.memory_access}});
    set(address_of(properties->data()), argument.word);
  } else {
    set(0, argument.word);
  }
  context_->check(context_->runtime.call(argument.setter, frame));
}

void Kernels::pass_snapshot(const Kernel& snapshot) {
  for (const auto& [index, argument] : snapshot.arguments) pass(snapshot.live, argument);
  kernels_[snapshot.live].has_other_arguments = true;
}

void Kernels::set_argument(const Call& call) {
  Kernel& kernel = find(call.arguments.get(Field::hKernel));
  const Function setter = call.function();
  // Some adapters take a value without bytes for local memory of that size.
  const bool is_local =
      setter == Function::urKernelSetArgValue && !call.arguments.has(Field::pArgValue);
  pass(kernel.live,
       read_argument(kernel, is_local ? Function::urKernelSetArgLocal : setter, call.arguments));
}

void Kernels::set_execution_info(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  const std::uint64_t property = call.arguments.get(Field::propName);
  std::byte* value = pointer_to(invocation.get(Field::pPropValue));
  if (property == ur::kernel_exec_info::usm_ptrs && value != nullptr) {
    for (Address& pointer :
         std::span(reinterpret_cast<Address*>(value), invocation.get(Field::propSize) / 8)) {
      pointer = context_->addresses.relocate(pointer);
    }
  }
  const Result result = context_->issue(invocation);
  if (property != ur::kernel_exec_info::cache_config) context_->check(result);
}

bool Kernels::set_constants(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  const bool has_list = invocation.get(Field::pSpecConstants) != 0;
  bool moved = false;
  for (std::size_t index = 0; has_list && index < invocation.get(Field::count); ++index) {
    const Native constant = invocation.child(Field::pSpecConstants, index);
    if (std::byte* value = pointer_to(constant.get(Field::pValue))) {
      const std::span bytes(value, constant.get(Field::size));
      const std::vector<std::byte> recorded(bytes.begin(), bytes.end());
      context_->addresses.relocate_memory(bytes, 0);
      moved = moved || !std::ranges::equal(bytes, recorded);
    }
  }
  context_->check(context_->issue(invocation));
  return moved;
}

void Kernels::launch(const Call& call) {
  const Objects& objects = context_->objects;
  const std::uint64_t bindings = objects.bindings(HandleType::kernel) +
                                 objects.bindings(HandleType::queue) +
                                 objects.bindings(HandleType::event);
  LastLaunch& last = last_launch_;
  const bool is_same = last.bindings == bindings && last.record.size() == call.buffer.size() &&
                       std::memcmp(last.record.data(), call.buffer.data(), call.buffer.size()) == 0;
  Kernel& kernel = find(is_same ? last.kernel : call.arguments.get(Field::hKernel));
  Board& board = context_->board;
  board.issuing.kernel = kernel.name;
  if (!is_same) {
    last.record.clear();
    const Invocation& rebuilt = last.invocation.emplace(context_->release, call.function(),
                                                        call.arguments, context_->objects);
    last.bindings = bindings;
    last.record.assign(call.buffer.begin(), call.buffer.end());
    last.kernel = call.arguments.get(Field::hKernel);
    last.queue = rebuilt.get(Field::hQueue);
    last.has_event = call.arguments.has(Field::phEvent);
  }
  if (kernel.has_other_arguments) pass_snapshot(kernel);
  kernel.has_other_arguments = false;

  Board::Time* time = kernel.name != no_kernel ? &board.kernel_times.entries[kernel.name] : nullptr;
  if (kernel.may_wait_for_host) commands_->plain_queues.turn_off();
  if (!last.has_event && commands_->plain_queues.take(last.queue, call.id)) {
    context_->check(context_->issue(*last.invocation));
    if (time != nullptr) ++time->runs;
    return;
  }
  Command command{.name = {call.id, kernel.name},
                  .time = time,
                  .runs_kernels = true,
                  .may_wait_for_host = kernel.may_wait_for_host};
  context_->check(commands_->enqueue(*last.invocation, command));
  commands_->add(call, std::move(command));
}

}  // namespace urr::replay
