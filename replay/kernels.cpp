#include "replay/kernels.hpp"

#include "support/limits.hpp"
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

KernelArgument& Kernels::read_argument(Kernel& kernel, const ArgumentSetting& setting) {
  const auto live = [&](HandleType type) {
    return setting.word != 0 ? context_->objects.resolve(type, setting.word) : 0;
  };
  if (setting.index >= limits::kernel_arguments) {
    throw Unsupported("it sets an argument beyond the limit of {}", limits::kernel_arguments);
  }
  KernelArgument& argument = kernel.arguments[setting.index];
  argument.index = setting.index;
  argument.kind = setting.kind;
  argument.memory_access = setting.memory_access;

  if (setting.kind == ArgumentKind::pointer) {
    argument.word = context_->addresses.relocate(setting.word);
  } else if (setting.kind == ArgumentKind::sampler) {
    argument.word = live(HandleType::sampler);
  } else if (setting.kind == ArgumentKind::mem) {
    argument.word = live(HandleType::mem);
  } else if (setting.kind == ArgumentKind::value) {
    argument.value.assign(setting.value.begin(), setting.value.end());
    if (kernel.pointers.empty() && !context_->addresses.relocates_memory()) return argument;
    std::vector<std::uint32_t> typed;
    for (const fb::PointerPlace& place : kernel.pointers) {
      if (place.parameter() == setting.index) typed.push_back(place.offset());
    }
    context_->addresses.relocate_value(argument.value, typed);
  } else {
    argument.word = setting.word;
  }
  return argument;
}

void Kernels::read_carried_arguments(Kernel& kernel, const Record& launch) {
  for (std::size_t at = 0, count = count_carried_arguments(launch); at < count; ++at) {
    read_argument(kernel, carried_argument(launch, at));
    kernel.has_other_arguments = true;
  }
}

void Kernels::pass(Handle kernel, const KernelArgument& argument) const {
  // These take most of a trace's calls, and every release has their parameters in this order.
  const auto set = [&](Function setter, std::uint64_t third, std::uint64_t fourth,
                       std::uint64_t fifth = 0) {
    Frame frame;
    std::ranges::copy(std::array<std::uint64_t, 6>{kernel, argument.index, third, fourth, fifth},
                      frame.words.begin());
    context_->check(context_->runtime.call(setter, frame));
  };
  switch (argument.kind) {
    case ArgumentKind::value:
      return set(Function::urKernelSetArgValue, argument.value.size(), 0,
                 address_of(argument.value.data()));
    case ArgumentKind::local: return set(Function::urKernelSetArgLocal, argument.word, 0);
    case ArgumentKind::pointer: return set(Function::urKernelSetArgPointer, 0, argument.word);
    case ArgumentKind::sampler: return set(Function::urKernelSetArgSampler, 0, argument.word);
    case ArgumentKind::unset: return;
    case ArgumentKind::mem: break;
  }
  const NativeStruct properties(context_->release, Struct::kernel_arg_mem_obj_properties,
                                {{Field::memoryAccess, argument.memory_access}});
  set(Function::urKernelSetArgMemObj,
      argument.memory_access != 0 ? address_of(properties.data()) : 0, argument.word);
}

void Kernels::put_into(const Native& launch, const Kernel& kernel) {
  namespace type = ur::exp_kernel_arg_type;
  constexpr Struct element = Struct::exp_kernel_arg_properties;
  carried_.assign(kernel.arguments.size() * context_->release.layout(element).size / 8, 0);
  launch.set({{Field::numArgs, kernel.arguments.size()},
              {Field::pArgs, carried_.empty() ? nullptr : carried_.data()}});
  std::size_t position = 0;
  for (const auto& [index, argument] : kernel.arguments) {
    const Native item = launch.child(Field::pArgs, position++);
    item.set({{Field::stype, info(element).stype}, {Field::index, index}, {Field::size, 8}});
    if (argument.kind == ArgumentKind::value) {
      item.set({{Field::type, type::value},
                {Field::size, argument.value.size()},
                {Field::value, argument.value.data()}});
    } else if (argument.kind == ArgumentKind::pointer) {
      item.set({{Field::type, type::pointer}, {Field::pointer, argument.word}});
    } else if (argument.kind == ArgumentKind::sampler) {
      item.set({{Field::type, type::sampler}, {Field::sampler, argument.word}});
    } else if (argument.kind == ArgumentKind::mem) {
      item.set({Field::type, type::mem_obj});
      item.child(Field::memObjTuple)
          .set({{Field::hMem, argument.word},
                {Field::flags,
                 argument.memory_access != 0 ? argument.memory_access : ur::mem_flag::read_write}});
    } else {
      item.set({{Field::type, type::local}, {Field::size, argument.word}});
    }
  }
}

void Kernels::pass_snapshot(const Kernel& snapshot, const Native& launch) {
  if (launch.has(Field::pArgs)) {
    put_into(launch, snapshot);
  } else {
    for (const auto& [index, argument] : snapshot.arguments) pass(snapshot.live, argument);
  }
  kernels_[snapshot.live].has_other_arguments = true;
}

void Kernels::set_argument(const Call& call) {
  Kernel& kernel = find(call.arguments.get(Field::hKernel));
  const KernelArgument& argument = read_argument(kernel, argument_set_by(call.arguments));
  // Without these functions, each launch carries all of its arguments.
  if (context_->release.layout(call.function())) pass(kernel.live, argument);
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
    const Release& release = context_->release;
    Invocation& rebuilt =
        last.invocation.emplace(release, launch_function(release, call.arguments), call.arguments,
                                context_->objects, without_arguments_and_properties());
    add_properties(rebuilt, properties_of(call.arguments));
    last.carries_arguments = rebuilt.has(Field::pArgs);
    last.bindings = bindings;
    last.record.assign(call.buffer.begin(), call.buffer.end());
    last.kernel = call.arguments.get(Field::hKernel);
    last.queue = rebuilt.get(Field::hQueue);
    last.has_event = call.arguments.has(Field::phEvent);
  }
  read_carried_arguments(kernel, call.arguments);
  if (kernel.has_other_arguments || last.carries_arguments) pass_snapshot(kernel, *last.invocation);
  kernel.has_other_arguments = last.carries_arguments;

  Board::Time* time = kernel.name != no_kernel ? &board.kernel_times.entries[kernel.name] : nullptr;
  if (kernel.may_wait_for_host) commands_->plain_queues.turn_off();
  const bool needs_event = last.has_event && !commands_->events.goes_unused(call);
  if (!needs_event && commands_->plain_queues.take(last.queue, call.id)) {
    if (last.has_event) last.invocation->set({Field::phEvent, 0});
    context_->check(context_->issue(*last.invocation));
    if (last.has_event) commands_->events.bind(call, 0);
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
