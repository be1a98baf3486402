#include "adapters/core/kernel.hpp"

#include <algorithm>
#include <cstring>

#include "adapters/core/memory.hpp"
#include "adapters/core/queue.hpp"

namespace urr::adapters {
namespace {

using backend::Size3;
using Kind = backend::Argument::Kind;

Size3 widen(const std::array<std::uint32_t, 3>& size) {
  return {size[0], size[1], size[2]};
}

std::string to_text(const Size3& size) {
  return std::to_string(size[0]) + " x " + std::to_string(size[1]) + " x " +
         std::to_string(size[2]);
}

bool accepts(spirv::Parameter::Kind parameter, Kind argument) {
  switch (parameter) {
    case spirv::Parameter::Kind::value: return argument == Kind::value;
    case spirv::Parameter::Kind::global_pointer: return argument == Kind::pointer;
    case spirv::Parameter::Kind::local_pointer: return argument == Kind::local;
    case spirv::Parameter::Kind::image: return argument == Kind::image;
    case spirv::Parameter::Kind::sampler: return argument == Kind::sampler;
  }
  return false;
}

bool takes_images(const spirv::Kernel& kernel) {
  return std::ranges::any_of(kernel.parameters, [](const spirv::Parameter& parameter) {
    return accepts(parameter.kind, Kind::image) || accepts(parameter.kind, Kind::sampler);
  });
}

std::size_t max_work_group_size(const spirv::Kernel& declared, const backend::FunctionInfo& info) {
  std::size_t limit = info.max_work_group_size;
  const Size3 most = widen(declared.max_work_group_size);
  if (most[0] != 0) limit = std::min(limit, most[0] * most[1] * most[2]);
  if (declared.max_linear_work_group_size != 0) {
    limit = std::min<std::size_t>(limit, declared.max_linear_work_group_size);
  }
  return limit;
}

std::size_t largest_divisor(std::size_t number, std::size_t limit) {
  while (limit > 1 && number % limit != 0) --limit;
  return std::max<std::size_t>(limit, 1);
}

}  // namespace

backend::Range make_range(std::uint32_t dimensions, const std::size_t* offset,
                          const std::size_t* global, const std::size_t* local) {
  not_null(global);
  require(dimensions >= 1 && dimensions <= 3, UR_RESULT_ERROR_INVALID_WORK_DIMENSION,
          "a launch has 1, 2 or 3 dimensions");
  // SYCL passes zeros when it leaves the work-group size to the device.
  const bool sized = local && local[0] != 0;
  backend::Range range{dimensions};
  if (sized) range.local = {1, 1, 1};
  for (std::uint32_t i = 0; i < dimensions; ++i) {
    range.global[i] = global[i];
    if (offset) range.offset[i] = offset[i];
    if (sized) range.local[i] = local[i];
  }
  return range;
}

void Arguments::reset(std::size_t count, std::span<const spirv::Parameter> declared) {
  declared_ = declared;
  values_.assign(count, {});
  objects_.assign(count, nullptr);
}

backend::Argument& Arguments::assign(std::uint32_t index, Kind kind, Object* object) {
  require(index < values_.size(), UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
          "the kernel has no parameter of that index");
  require(index >= declared_.size() || accepts(declared_[index].kind, kind),
          UR_RESULT_ERROR_INVALID_ARGUMENT, "the kernel's parameter is of another kind");
  objects_[index] = object;
  values_[index].kind = kind;
  return values_[index];
}

void Arguments::set_value(std::uint32_t index, const void* value, std::size_t size) {
  const auto* bytes = static_cast<const std::byte*>(not_null(value));
  if (index < declared_.size()) {
    const spirv::Parameter& parameter = declared_[index];
    require(parameter.size == 0 || parameter.size == size,
            UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            "the kernel's parameter has another size");
    if (parameter.kind == spirv::Parameter::Kind::global_pointer && size == sizeof(void*)) {
      void* pointer = nullptr;
      std::memcpy(&pointer, value, size);
      return set_pointer(index, pointer);
    }
  }
  assign(index, Kind::value).value.assign(bytes, bytes + size);
}

void Arguments::set_pointer(std::uint32_t index, const void* pointer) {
  if (index < declared_.size() && declared_[index].kind == spirv::Parameter::Kind::value) {
    return set_value(index, &pointer, sizeof pointer);
  }
  assign(index, Kind::pointer).pointer = const_cast<void*>(pointer);
}

void Arguments::set_local(std::uint32_t index, std::size_t size) {
  require(size != 0, UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "the local size is zero");
  assign(index, Kind::local).local_size = size;
}

void Arguments::set_memory(std::uint32_t index, ur_mem_handle_t handle) {
  if (!handle) return set_pointer(index, nullptr);
  Memory& memory = Memory::from(handle);
  if (memory.image) {
    assign(index, Kind::image, &memory).pointer = memory.image;
  } else {
    assign(index, Kind::pointer, &memory).pointer = memory.start;
  }
}

void Arguments::set_sampler(std::uint32_t index, ur_sampler_handle_t handle) {
  Sampler& sampler = Sampler::from(handle);
  assign(index, Kind::sampler, &sampler).pointer = sampler.driver.get();
}

Kernel::Kernel(Program& owner, const std::string& kernel_name)
    : program(&owner), name(kernel_name) {
  const std::lock_guard lock(owner.mutex);
  const auto found = owner.declared.find(name);
  if (found != owner.declared.end()) declared = found->second;

  for (const auto& target : owner.targets) {
    if (!target.module) continue;
    targets_.push_back({target.device, target.module, target.module->function(name)});

    if (takes_images(declared) && target.device->number(UR_DEVICE_INFO_IMAGE_SUPPORT) == 0) {
      refuse(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images or samplers");
    }

    // PoCL runs a kernel with the sub-group size that its module states, but reports another.
    std::uint32_t& sub_group_size = targets_.back().function->info.sub_group_size;
    for (const auto& source : target.sources) {
      if (source.sub_group_sizes.contains(name)) sub_group_size = source.sub_group_sizes.at(name);
    }
    if (declared.required_sub_group_size != 0) sub_group_size = declared.required_sub_group_size;
  }
  if (targets_.empty()) {
    refuse(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "its program has not been built");
  }
  // Only SPIR-V gives a name. Of a binary, the program's metadata may tell just a part.
  if (declared.name.empty()) {
    const spirv::Kernel& binary = any_info().declared;
    declared.required_sub_group_size = binary.required_sub_group_size;
    if (declared.required_work_group_size[0] == 0) {
      declared.required_work_group_size = binary.required_work_group_size;
    }
  }
  arguments.reset(any_info().argument_count, declared.parameters);
}

Kernel::~Kernel() {
  best_effort([&] {
    program->context->retire(std::make_shared<std::vector<Target>>(std::move(targets_)));
  });
}

void Kernel::refuse(ur_result_t result, const std::string& reason) const {
  throw Error(result, "kernel \"" + name + "\": " + reason);
}

backend::Function& Kernel::function(const Device& device) const {
  if (const Target* target = device.find_in(targets_, &Target::device)) return *target->function;
  refuse(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "its program was not built for this device");
}

void Kernel::check_local_size(const Size3& local, const backend::FunctionInfo& info) const {
  const auto reject = [&](const std::string& reason) {
    refuse(UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
           "the work-group size " + to_text(local) + ' ' + reason);
  };
  const Size3 required = widen(declared.required_work_group_size);
  if (required[0] != 0 && local != required) reject("is not the required " + to_text(required));

  const Size3 most = widen(declared.max_work_group_size);
  const std::size_t limit = max_work_group_size(declared, info);
  for (std::size_t i = 0; i < 3; ++i) {
    if (local[i] == 0) reject("is empty");
    if (most[0] != 0 && local[i] > most[i]) reject("exceeds the maximum " + to_text(most));
  }
  if (std::ranges::max(local) > limit || local[0] * local[1] * local[2] > limit) {
    reject("exceeds " + std::to_string(limit) + " work-items");
  }
}

Size3 Kernel::suggest_local_size(const Device& device, const backend::Range& range) const {
  if (declared.required_work_group_size[0] != 0) return widen(declared.required_work_group_size);

  // The backend may not know of the limits that the kernel declares.
  backend::Function& target = function(device);
  Size3 local = target.suggest_local_size(range);
  std::size_t room = max_work_group_size(declared, target.info);
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t most = declared.max_work_group_size[i];
    local[i] = largest_divisor(range.global[i], std::min({local[i], room, most ? most : room}));
    room /= local[i];
  }
  return local;
}

backend::Launch Kernel::launch(const Context& context, const Device& device, backend::Range range,
                               const Arguments& values) const {
  if (program->context.get() != &context) {
    refuse(UR_RESULT_ERROR_INVALID_CONTEXT, "it belongs to another context");
  }
  backend::Function& target = function(device);
  const auto list = values.values();
  const auto unset = std::ranges::find(list, Kind::unset, &backend::Argument::kind);
  if (unset != list.end()) {
    refuse(UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
           "argument " + std::to_string(unset - list.begin()) + " was never set");
  }

  if (range.local[0] != 0) {
    check_local_size(range.local, target.info);
  } else if (declared.required_work_group_size[0] || declared.max_work_group_size[0] ||
             declared.max_linear_work_group_size) {
    range.local = suggest_local_size(device, range);
  }
  return {&target, range, list};
}

}  // namespace urr::adapters

using namespace urr::adapters;

namespace {

template <class Change>
ur_result_t change_arguments(ur_kernel_handle_t handle, const Change& change) {
  return guarded([&] {
    Kernel& kernel = Kernel::from(handle);
    const std::lock_guard lock(kernel.mutex);
    change(kernel.arguments);
  });
}

}  // namespace

ur_result_t urKernelCreate(ur_program_handle_t handle, const char* name,
                           ur_kernel_handle_t* result) {
  return guarded([&] {
    Program& program = Program::from(handle);
    not_null(result);
    *result = Ref<Kernel>::make(program, not_null(name)).hand_over();
  });
}

ur_result_t urKernelRetain(ur_kernel_handle_t kernel) {
  return Kernel::retain_handle(kernel);
}

ur_result_t urKernelRelease(ur_kernel_handle_t kernel) {
  return Kernel::release_handle(kernel);
}

ur_result_t urKernelSetArgValue(ur_kernel_handle_t kernel, uint32_t index, size_t size,
                                const ur_kernel_arg_value_properties_t*, const void* value) {
  return change_arguments(kernel, [&](Arguments& all) { all.set_value(index, value, size); });
}

ur_result_t urKernelSetArgPointer(ur_kernel_handle_t kernel, uint32_t index,
                                  const ur_kernel_arg_pointer_properties_t*, const void* pointer) {
  return change_arguments(kernel, [&](Arguments& all) { all.set_pointer(index, pointer); });
}

ur_result_t urKernelSetArgLocal(ur_kernel_handle_t kernel, uint32_t index, size_t size,
                                const ur_kernel_arg_local_properties_t*) {
  return change_arguments(kernel, [&](Arguments& all) { all.set_local(index, size); });
}

ur_result_t urKernelSetArgMemObj(ur_kernel_handle_t kernel, uint32_t index,
                                 const ur_kernel_arg_mem_obj_properties_t*,
                                 ur_mem_handle_t memory) {
  return change_arguments(kernel, [&](Arguments& all) { all.set_memory(index, memory); });
}

ur_result_t urKernelSetArgSampler(ur_kernel_handle_t kernel, uint32_t index,
                                  const ur_kernel_arg_sampler_properties_t*,
                                  ur_sampler_handle_t sampler) {
  return change_arguments(kernel, [&](Arguments& all) { all.set_sampler(index, sampler); });
}

// Every kernel may reach all USM of its context, and the cache configuration is a hint.
ur_result_t urKernelSetExecInfo(ur_kernel_handle_t kernel, ur_kernel_exec_info_t property, size_t,
                                const ur_kernel_exec_info_properties_t*, const void* value) {
  return guarded([&] {
    Kernel::from(kernel);
    not_null(value);
    if (property > UR_KERNEL_EXEC_INFO_CACHE_CONFIG) unknown_property();
  });
}

ur_result_t urKernelGetInfo(ur_kernel_handle_t handle, ur_kernel_info_t property, size_t capacity,
                            void* value, size_t* size) {
  return guarded([&] {
    const Kernel& kernel = Kernel::from(handle);
    const backend::FunctionInfo& info = kernel.any_info();
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_KERNEL_INFO_FUNCTION_NAME: return answer.text(kernel.name);
      case UR_KERNEL_INFO_NUM_ARGS: return answer.set<uint32_t>(info.argument_count);
      case UR_KERNEL_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(kernel.references());
      case UR_KERNEL_INFO_CONTEXT:
        return answer.set<ur_context_handle_t>(kernel.program->context->handle());
      case UR_KERNEL_INFO_PROGRAM: return answer.set<ur_program_handle_t>(kernel.program->handle());
      case UR_KERNEL_INFO_ATTRIBUTES: return answer.text("");
      case UR_KERNEL_INFO_NUM_REGS:
        if (info.registers == 0) unsupported_property();
        return answer.set<uint32_t>(info.registers);
      case UR_KERNEL_INFO_SPILL_MEM_SIZE: unsupported_property();
      default: unknown_property();
    }
  });
}

ur_result_t urKernelGetGroupInfo(ur_kernel_handle_t handle, ur_device_handle_t device,
                                 ur_kernel_group_info_t property, size_t capacity, void* value,
                                 size_t* size) {
  return guarded([&] {
    const Kernel& kernel = Kernel::from(handle);
    const backend::FunctionInfo& info = kernel.function(Device::from(device)).info;
    const auto& declared = kernel.declared;
    if (property > UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE) unknown_property();
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE:
        return answer.set<size_t>(max_work_group_size(declared, info));
      case UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE:
        return answer.set<Size3>(widen(declared.required_work_group_size));
      case UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE:
        return answer.set<Size3>(widen(declared.max_work_group_size));
      case UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE:
        return answer.set<size_t>(declared.max_linear_work_group_size);
      case UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE: return answer.set<size_t>(info.local_memory);
      case UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE: return answer.set<size_t>(info.private_memory);
      case UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return answer.set<size_t>(info.preferred_multiple);
      // Only a device's built-in kernels have a largest global size.
      default: unsupported_property();
    }
  });
}

ur_result_t urKernelGetSubGroupInfo(ur_kernel_handle_t handle, ur_device_handle_t device,
                                    ur_kernel_sub_group_info_t property, size_t capacity,
                                    void* value, size_t* size) {
  return guarded([&] {
    const Kernel& kernel = Kernel::from(handle);
    const backend::FunctionInfo& info = kernel.function(Device::from(device)).info;
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE:
        return answer.set<uint32_t>(info.sub_group_size);
      case UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS:
        return answer.set<uint32_t>((info.max_work_group_size - 1) / info.sub_group_size + 1);
      case UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS: return answer.set<uint32_t>(0);
      case UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL:
        return answer.set<uint32_t>(kernel.declared.required_sub_group_size);
      default: unknown_property();
    }
  });
}

ur_result_t urKernelGetSuggestedLocalWorkSize(ur_kernel_handle_t handle, ur_queue_handle_t queue,
                                              uint32_t dimensions, const size_t* offset,
                                              const size_t* global, size_t* result) {
  return guarded([&] {
    const Kernel& kernel = Kernel::from(handle);
    const Device& device = *Queue::from(queue).device;
    not_null(result);
    const Size3 local =
        kernel.suggest_local_size(device, make_range(dimensions, offset, global, nullptr));
    std::copy_n(local.begin(), dimensions, result);
  });
}
