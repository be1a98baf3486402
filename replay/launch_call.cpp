#include "replay/launch_call.hpp"

#include <utility>

namespace urr::replay {
namespace {

bool carries_arguments(const Release& release, const Record& launch, Function form) {
  return release.layout(form) && (launch.table().find(Field::pArgs) != nullptr ||
                                  !release.layout(Function::urKernelSetArgValue));
}

void set_cluster(const Native& property, const std::array<std::uint32_t, 3>& sizes) {
  store(property.locate(*property.table().find(Field::clusterDim)), sizes);
}

void add_chain(Invocation& call, const LaunchProperties& properties) {
  Address next = 0;
  const auto link = [&](Struct type) {
    const Native made(call.release(), type, call.allocate(call.release().layout(type).size));
    made.set({{Field::stype, info(type).stype},
              {Field::pNext, std::exchange(next, address_of(made.data()))}});
    return made;
  };
  if (properties.work_group_memory) {
    link(Struct::kernel_launch_workgroup_property)
        .set({Field::workgroup_mem_size, *properties.work_group_memory});
  }
  if (properties.cluster)
    set_cluster(link(Struct::kernel_launch_cluster_property), *properties.cluster);
  namespace flag = ur::kernel_launch_flag;
  link(Struct::kernel_launch_ext_properties)
      .set({Field::flags, (properties.is_cooperative ? flag::cooperative : 0) |
                              (properties.serializes ? flag::opportunistic_queue_serialize : 0)});
  call.set({Field::pLaunchProperties, next});
}

void add_list(Invocation& call, const LaunchProperties& properties) {
  constexpr std::size_t most = 4;
  const FieldInfo& list = *call.table().find(Field::launchPropList);
  call.set({list.name, call.allocate(most * call.release().structs[list.type.index].size)});
  std::size_t count = 0;
  // The tag that selects a member of the union is in the tables, whatever a release calls it.
  const auto add = [&](Field member) {
    const Native property = call.child(list.name, count++);
    property.set({Field::id, property.table().find(member)->tag_value});
    return property;
  };
  if (properties.is_cooperative) add(Field::cooperative).set({Field::cooperative, 1});
  if (properties.cluster) set_cluster(add(Field::clusterDim), *properties.cluster);
  if (properties.work_group_memory) {
    add(Field::workgroup_mem_size).set({Field::workgroup_mem_size, *properties.work_group_memory});
  }
  if (properties.serializes && call.child(list.name).has(Field::opportunistic_queue_serialize)) {
    add(Field::opportunistic_queue_serialize).set({Field::opportunistic_queue_serialize, 1});
  }
  call.set({Field::numPropsInLaunchPropList, count});
}

}  // namespace

Function launch_function(const Release& release, const Record& launch) {
  if (carries_arguments(release, launch, Function::urEnqueueKernelLaunchWithArgsExp)) {
    return Function::urEnqueueKernelLaunchWithArgsExp;
  }
  if (!release.layout(Function::urEnqueueKernelLaunchCustomExp)) {
    return Function::urEnqueueKernelLaunch;
  }
  const LaunchProperties properties = properties_of(launch);
  if (properties.needs_list() || launch.function() == Function::urEnqueueKernelLaunchCustomExp) {
    return Function::urEnqueueKernelLaunchCustomExp;
  }
  return properties.is_cooperative ? Function::urEnqueueCooperativeKernelLaunchExp
                                   : Function::urEnqueueKernelLaunch;
}

Function append_function(const Release& release, const Record& launch) {
  return carries_arguments(release, launch, Function::urCommandBufferAppendKernelLaunchWithArgsExp)
             ? Function::urCommandBufferAppendKernelLaunchWithArgsExp
             : Function::urCommandBufferAppendKernelLaunchExp;
}

Renames without_arguments_and_properties() {
  static constexpr Rename dropped[]{{Field::numArgs},
                                    {Field::pArgs},
                                    {Field::numPropsInLaunchPropList},
                                    {Field::launchPropList},
                                    {Field::pLaunchProperties}};
  return dropped;
}

void add_properties(Invocation& call, const LaunchProperties& properties) {
  if (properties == LaunchProperties{}) return;
  if (call.has(Field::pLaunchProperties)) return add_chain(call, properties);
  if (call.has(Field::launchPropList)) add_list(call, properties);
}

}  // namespace urr::replay
