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

void Kernels::describe(const fb::Kernel& note) {
  Kernel& kernel = find(note.handle());
  const auto pointers = trace::span_of(note.pointers());
  kernel.pointers.assign(pointers.begin(), pointers.end());
  kernel.may_wait_for_host = note.waits_on_memory();
}

void Kernels::read_argument(Kernel& kernel, Function setter, const Record& source) {
  const auto either = [&](Field set, Field updated) { return source.has(set) ? set : updated; };
  const auto live = [&](HandleType type) {
    const Handle recorded = source.get(either(Field::hArgValue, Field::hNewMemObjArg));
    return recorded != 0 ? context_->objects.resolve(type, recorded) : 0;
  };
  const auto index = static_cast<std::uint32_t>(source.get(Field::argIndex));
  KernelArgument& argument = kernel.arguments[index];
  argument.setter = setter;
  argument.word = source.get(Field::argSize);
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
    std::vector<std::uint32_t> typed;
    for (const fb::PointerPlace& place : kernel.pointers) {
      if (place.parameter() == index) typed.push_back(place.offset());
    }
    context_->addresses.relocate_value(argument.value, typed);
  }
}

void Kernels::pass(Handle kernel, std::uint32_t index, const KernelArgument& argument) const {
  Frame frame{};
  const Native call(context_->release, argument.setter, frame);
  call.set({{Field::hKernel, kernel}, {Field::argIndex, index}});
  std::optional<NativeStruct> properties;
  if (argument.memory_access) {
    properties.emplace(context_->release, Struct::kernel_arg_mem_obj_properties,
                       Arguments{{Field::memoryAccess, *argument.memory_access}});
    call.set({Field::pProperties, properties->data()});
  }
  if (argument.setter == Function::urKernelSetArgValue) {
    call.set({{Field::argSize, argument.value.size()}, {Field::pArgValue, argument.value.data()}});
  } else {
    call.set({{Field::argSize, argument.word},
              {Field::pArgValue, argument.word},
              {Field::hArgValue, argument.word}});
  }
  context_->check(context_->runtime.call(argument.setter, frame));
}

void Kernels::pass_snapshot(const Kernel& snapshot) {
  for (const auto& [index, argument] : snapshot.arguments) pass(snapshot.live, index, argument);
  kernels_[snapshot.live].has_other_arguments = true;
}

void Kernels::set_argument(const Call& call) {
  Kernel& kernel = find(call.arguments.get(Field::hKernel));
  const auto index = static_cast<std::uint32_t>(call.arguments.get(Field::argIndex));
  // Some adapters take a value without bytes for local memory of that size.
  const bool is_local =
      call.function() == Function::urKernelSetArgValue && !call.arguments.has(Field::pArgValue);
  read_argument(kernel, is_local ? Function::urKernelSetArgLocal : call.function(), call.arguments);
  pass(kernel.live, index, kernel.arguments[index]);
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

void Kernels::set_constants(const Call& call) {
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  const bool has_list = invocation.get(Field::pSpecConstants) != 0;
  for (std::size_t index = 0; has_list && index < invocation.get(Field::count); ++index) {
    const Native constant = invocation.child(Field::pSpecConstants, index);
    if (std::byte* value = pointer_to(constant.get(Field::pValue))) {
      context_->addresses.relocate_memory({value, constant.get(Field::size)}, 0);
    }
  }
  context_->check(context_->issue(invocation));
}

void Kernels::launch(const Call& call) {
  Kernel& kernel = find(call.arguments.get(Field::hKernel));
  if (kernel.has_other_arguments) pass_snapshot(kernel);
  kernel.has_other_arguments = false;
  Board& board = context_->board;
  board.issuing.kernel = kernel.name;
  Command command{
      .name = {call.id, kernel.name},
      .time = kernel.name != no_kernel ? &board.kernel_times.entries[kernel.name] : nullptr,
      .runs_kernels = true,
      .may_wait_for_host = kernel.may_wait_for_host};
  const Invocation invocation(context_->release, call.function(), call.arguments,
                              context_->objects);
  context_->check(commands_->enqueue(invocation, command));
  commands_->add(call, std::move(command));
}

}  // namespace urr::replay
