#include "schema/launch_forms.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace urr::schema {
namespace {

std::uint32_t index_in(const Record& source, Field field) {
  return std::min<std::uint64_t>(source.get(field), limits::kernel_arguments);
}

ArgumentSetting word_in(const Record& source, ArgumentKind kind, Field field) {
  return {kind, index_in(source, Field::argIndex), source.get(field)};
}

/// Some adapters take a value without bytes for local memory of that size.
ArgumentSetting value_in(const Record& source, Field field) {
  if (!source.has(field)) return word_in(source, ArgumentKind::local, Field::argSize);
  return {ArgumentKind::value, index_in(source, Field::argIndex), 0,
          source.array<std::byte>(field)};
}

ArgumentSetting mem_in(const Record& source, Field field) {
  ArgumentSetting setting = word_in(source, ArgumentKind::mem, field);
  setting.memory_access = source.child(Field::pProperties).get(Field::memoryAccess);
  return setting;
}

/// An element of the list that 2025 releases take, or a link of the later chain.
void add_property(LaunchProperties& all, const Record& property) {
  if (property.type() == Struct::base_properties) {
    throw Unsupported("its pNext chain holds the unknown structure type {}",
                      property.get(Field::stype));
  }
  const std::uint64_t flags = property.get(Field::flags);
  all.is_cooperative |=
      property.get(Field::cooperative) != 0 || (flags & ur::kernel_launch_flag::cooperative) != 0;
  all.serializes |= property.get(Field::opportunistic_queue_serialize) != 0 ||
                    (flags & ur::kernel_launch_flag::opportunistic_queue_serialize) != 0;
  if (property.has(Field::workgroup_mem_size)) {
    all.work_group_memory = property.get(Field::workgroup_mem_size);
  }
  if (const auto sizes = property.array<std::uint32_t>(Field::clusterDim); sizes.size() == 3) {
    std::ranges::copy(sizes, all.cluster.emplace().begin());
  }
}

}  // namespace

ArgumentSetting argument_set_by(const Record& call) {
  switch (call.function()) {
    case Function::urKernelSetArgValue: return value_in(call, Field::pArgValue);
    case Function::urKernelSetArgMemObj: return mem_in(call, Field::hArgValue);
    case Function::urKernelSetArgPointer:
      return word_in(call, ArgumentKind::pointer, Field::pArgValue);
    case Function::urKernelSetArgSampler:
      return word_in(call, ArgumentKind::sampler, Field::hArgValue);
    default: return word_in(call, ArgumentKind::local, Field::argSize);
  }
}

ArgumentSetting carried_argument(const Record& launch, std::size_t position) {
  namespace type = ur::exp_kernel_arg_type;
  const Record item = launch.child(Field::pArgs, position);
  const std::uint32_t index = index_in(item, Field::index);
  const std::uint64_t given = item.get(Field::type);
  if (given == type::pointer) return {ArgumentKind::pointer, index, item.get(Field::pointer)};
  if (given == type::sampler) return {ArgumentKind::sampler, index, item.get(Field::sampler)};
  if (given == type::mem_obj) {
    const Record mem = item.child(Field::memObjTuple);
    return {ArgumentKind::mem,
            index,
            mem.get(Field::hMem),
            {},
            static_cast<std::uint32_t>(mem.get(Field::flags))};
  }
  if (!item.has(Field::value)) return {ArgumentKind::local, index, item.get(Field::size)};
  return {ArgumentKind::value, index, 0, item.array<std::byte>(Field::value)};
}

std::vector<ArgumentSetting> arguments_updated_by(const Record& change) {
  std::vector<ArgumentSetting> settings;
  for (const Record& item : change.children(Field::pNewMemObjArgList)) {
    settings.push_back(mem_in(item, Field::hNewMemObjArg));
  }
  for (const Record& item : change.children(Field::pNewPointerArgList)) {
    settings.push_back(word_in(item, ArgumentKind::pointer, Field::pNewPointerArg));
  }
  for (const Record& item : change.children(Field::pNewValueArgList)) {
    settings.push_back(value_in(item, Field::pNewValueArg));
  }
  return settings;
}

Handle updated_command(const Record& call, const Record& change) {
  return (change.has(Field::hCommand) ? change : call).get(Field::hCommand);
}

LaunchProperties properties_of(const Record& launch) {
  LaunchProperties all{.is_cooperative =
                           launch.function() == Function::urEnqueueCooperativeKernelLaunchExp};
  for (const Record& property : launch.children(Field::launchPropList)) add_property(all, property);
  for (Record link = launch.child(Field::pLaunchProperties); link;
       link = link.child(Field::pNext)) {
    add_property(all, link);
  }
  return all;
}

}  // namespace urr::schema
