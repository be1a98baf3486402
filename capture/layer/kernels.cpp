#include "capture/layer/kernels.hpp"

#include <set>

#include "support/format.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

/// An address that is not even mapped cannot be used by a correct kernel, so it does no harm.
void check_is_usm(Access& access, Memory& memory, Address pointer, const spirv::Kernel& kernel,
                  std::size_t argument) {
  const AllocationPointer& allocation = memory.find(pointer);
  if (pointer == 0 || !access.obstacle.empty() || (allocation && allocation->is_live)) return;
  if (!is_readable(pointer, 1)) return;
  access.obstacle = format(
      "argument {} of kernel \"{}\" points to memory that is not USM, such as malloc's, and urr "
      "cannot know how far that extends",
      argument, demangle(kernel.name));
}

}  // namespace

void Kernel::set(const ArgumentSetting& setting) {
  if (setting.index >= arguments.size()) arguments.resize(setting.index + 1);
  Argument& argument = arguments[setting.index];
  argument.pointer = setting.kind == ArgumentKind::pointer ? setting.word : 0;
  argument.mem = setting.kind == ArgumentKind::mem ? setting.word : 0;
  argument.value.assign(setting.value.begin(), setting.value.end());
}

void Kernel::add_to(Access& access, Memory& memory) const {
  static const auto* const unknown = new spirv::Parameter;
  access.may_wait_for_host = access.may_wait_for_host || facts->may_wait_on_memory;
  access.follows_pointers = access.follows_pointers || facts->may_follow_pointers;
  access.follows_unaligned = access.follows_unaligned || facts->may_load_unaligned_pointers;
  const bool writes_anywhere =
      facts->may_follow_pointers && facts->may_write_through_followed_pointers;
  access.writes_where_it_follows = access.writes_where_it_follows || writes_anywhere;

  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Argument& argument = arguments[index];
    const spirv::Parameter& parameter =
        index < facts->parameters.size() ? facts->parameters[index] : *unknown;
    if (argument.pointer != 0) {
      const AllocationPointer& allocation = memory.find(argument.pointer);
      if (allocation) memory.add_argument(access, allocation, parameter.may_write);
      // A freed address may be malloc's by now, or only a dangling pointer that goes unused.
      if (!allocation || (!allocation->is_live && parameter.may_write)) {
        check_is_usm(access, memory, argument.pointer, *facts, index);
      }
    }
    if (argument.mem != 0 && parameter.may_write) memory.add_mem(access, argument.mem);
    memory.add_value(access, argument.value, parameter.may_write);
    for (const std::uint32_t offset : parameter.used_pointers) {
      if (offset + sizeof(Address) > argument.value.size()) continue;
      check_is_usm(access, memory, load<Address>(&argument.value[offset]), *facts, index);
    }
  }
}

Kernels::Facts Kernels::read_facts(Bytes module) try {
  Facts facts;
  for (spirv::Kernel& kernel : spirv::read_kernels(module)) {
    auto shared = std::make_shared<const spirv::Kernel>(std::move(kernel));
    facts.emplace(shared->name, shared);
  }
  return facts;
} catch (const spirv::InvalidModule&) {
  return {};
}

void Kernels::link(Handle program, std::span<const Handle> parts) {
  Facts all;
  for (const Handle part : parts) all.insert(programs_[part].begin(), programs_[part].end());
  programs_[program] = std::move(all);
}

const Kernel& Kernels::add_kernel(Handle kernel, Handle program, const std::string& name) {
  auto& facts = programs_[program][name];
  if (!facts) facts = std::make_shared<spirv::Kernel>(spirv::Kernel{.name = name});
  return kernels_[kernel] = Kernel{facts};
}

Kernel& Kernels::find(Handle kernel) {
  if (last_.second == nullptr || last_.first != kernel) last_ = {kernel, &kernels_[kernel]};
  Kernel& found = *last_.second;
  if (!found.facts) found.facts = std::make_shared<spirv::Kernel>();
  return found;
}

void Kernels::set_argument(const Record& call) {
  find(call.get(Field::hKernel)).set(argument_set_by(call));
}

Kernel& Kernels::launched_by(const Record& launch) {
  Kernel& kernel = find(launch.get(Field::hKernel));
  for (std::size_t at = 0, count = count_carried_arguments(launch); at < count; ++at) {
    kernel.set(carried_argument(launch, at));
  }
  return kernel;
}

void announce_kernel(Journal& journal, const runtime::Runtime& runtime, Handle program,
                     Handle kernel, const spirv::Kernel& facts) {
  const auto devices = runtime.query<std::array<Handle, 64>>(
      Function::urProgramGetInfo,
      {{Field::hProgram, program}, {Field::propName, ur::program_info::devices}});
  std::uint32_t sub_group_size = facts.required_sub_group_size;
  if (sub_group_size == 0 && devices) {
    sub_group_size = runtime
                         .query<std::uint32_t>(
                             Function::urKernelGetSubGroupInfo,
                             {{Field::hKernel, kernel},
                              {Field::hDevice, devices->front()},
                              {Field::propName, ur::kernel_sub_group_info::max_sub_group_size}})
                         .value_or(0);
  }
  std::vector<fb::PointerPlace> pointers;
  for (std::uint32_t index = 0; index < facts.parameters.size(); ++index) {
    const spirv::Parameter& parameter = facts.parameters[index];
    std::set offsets(parameter.pointer_offsets.begin(), parameter.pointer_offsets.end());
    offsets.insert(parameter.used_pointers.begin(), parameter.used_pointers.end());
    for (const std::uint32_t offset : offsets) pointers.emplace_back(index, offset);
  }
  Builder builder;
  journal.note(builder, fb::CreateKernelDirect(builder, kernel, facts.name.c_str(), sub_group_size,
                                               facts.may_inspect_addresses,
                                               facts.may_load_unaligned_pointers, facts.has_atomics,
                                               &pointers, facts.may_wait_on_memory));
}

}  // namespace urr::capture
