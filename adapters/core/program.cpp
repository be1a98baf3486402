#include "adapters/core/program.hpp"

#include <algorithm>
#include <cstring>

namespace urr::adapters {
namespace {

std::shared_ptr<const backend::Bytes> copy_code(const void* code, std::size_t size) {
  const auto* bytes = static_cast<const std::byte*>(not_null(code));
  require(size != 0, UR_RESULT_ERROR_INVALID_SIZE, "the program's size is zero");
  return std::make_shared<backend::Bytes>(bytes, bytes + size);
}

/// SYCL writes a size as a 64-bit count of bits, and then up to three 32-bit numbers.
std::array<std::uint32_t, 3> read_size(const ur_program_metadata_t& entry) {
  std::array<std::uint32_t, 3> size{1, 1, 1};
  require(entry.type == UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY && entry.size > 8 &&
              entry.size <= 8 + sizeof size,
          UR_RESULT_ERROR_INVALID_VALUE,
          "a work-group size in the program's metadata is malformed");
  std::memcpy(size.data(), static_cast<char*>(not_null(entry.value.pData)) + 8, entry.size - 8);
  return size;
}

std::vector<Device*> members(const Context& context, std::uint32_t count,
                             const ur_device_handle_t* handles) {
  not_null(handles);
  require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "the list of devices is empty");
  std::vector<Device*> devices;
  for (auto* handle : std::span(handles, count)) devices.push_back(&context.member(handle));
  return devices;
}

/// Several sub-devices may stand for one device of the context.
std::vector<Device*> distinct(std::span<Device* const> devices) {
  std::vector<Device*> each_once;
  for (Device* device : devices) {
    if (std::ranges::count(each_once, device) == 0) each_once.push_back(device);
  }
  return each_once;
}

std::string or_empty(const char* options) {
  return options ? options : "";
}

/// An executable's binary, or the code that has yet to be built.
backend::Bytes binary_of(const Program::Target& target) {
  if (target.module) return target.module->binary();
  const bool has_binary =
      target.sources.size() == 1 && (target.status == UR_PROGRAM_BUILD_STATUS_SUCCESS ||
                                     !spirv::is_spirv(*target.sources.front().code));
  return has_binary ? *target.sources.front().code : backend::Bytes{};
}

std::vector<std::string> kernel_names(const Program& program) {
  for (const auto& target : program.targets) {
    if (target.module) return target.module->function_names();
  }
  fail(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program has not been built");
}

void link_programs(Context& context, std::span<Device* const> devices, std::uint32_t count,
                   const ur_program_handle_t* handles, const char* options,
                   ur_program_handle_t* result) {
  *not_null(result) = nullptr;
  std::vector<Program*> inputs;
  for (auto* handle : std::span(not_null(handles), count)) inputs.push_back(&Program::from(handle));
  require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "there is no program to link");

  auto linked = Ref<Program>::make(context);
  try {
    linked->link(devices, inputs, or_empty(options));
  } catch (const Error& error) {
    // The caller gets the failed program too, to read its log.
    if (error.result == UR_RESULT_ERROR_PROGRAM_LINK_FAILURE) *result = linked.hand_over();
    throw;
  }
  *result = linked.hand_over();
}

}  // namespace

std::vector<std::span<const std::byte>>& backend::offered_translations() {
  thread_local std::vector<std::span<const std::byte>> offers;
  return offers;
}

Program::~Program() {
  best_effort([&] {
    for (Target& each : targets) {
      if (each.module) context->retire(std::move(each.module));
    }
  });
}

void Program::add_source(Device& device, std::shared_ptr<const backend::Bytes> code) {
  const bool seen = !targets.empty() && targets.back().sources.front().code == code;
  if (!seen && spirv::is_spirv(*code)) {
    try {
      for (const auto& kernel : spirv::read_kernels(*code)) declared[kernel.name] = kernel;
    } catch (const spirv::InvalidModule& error) {
      throw Error(UR_RESULT_ERROR_INVALID_BINARY, error.what());
    }
  }
  targets.push_back({&device, {{std::move(code)}}});
}

void Program::add_metadata(const ur_program_properties_t* properties) {
  if (!properties || properties->count == 0) return;
  for (const auto& entry : std::span(not_null(properties->pMetadatas), properties->count)) {
    const std::string key = not_null(entry.pName);
    const std::size_t split = key.rfind('@');
    if (split == std::string::npos) continue;
    const std::string name = key.substr(0, split);
    const std::string tag = key.substr(split + 1);

    if (tag == "reqd_work_group_size") {
      declared[name].required_work_group_size = read_size(entry);
    } else if (tag == "max_work_group_size") {
      declared[name].max_work_group_size = read_size(entry);
    } else if (tag == "max_linear_work_group_size") {
      declared[name].max_linear_work_group_size = entry.type == UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY
                                                      ? read_size(entry)[0]
                                                      : entry.value.data32;
    } else if (tag == "global_id_mapping" && entry.size > 8) {
      global_names_[name].assign(static_cast<char*>(not_null(entry.value.pData)) + 8,
                                 entry.size - 8);
    }
  }
}

Program::Target& Program::target(const Device& device) {
  Target* found = device.find_in(targets, &Target::device);
  require(found, UR_RESULT_ERROR_INVALID_DEVICE, "the program was not made for this device");
  return *found;
}

std::vector<Program::Target*> Program::select(std::span<Device* const> devices) {
  std::vector<Target*> selected;
  for (const Device* device : distinct(devices)) selected.push_back(&target(*device));
  if (devices.empty()) {
    for (Target& each : targets) selected.push_back(&each);
  }
  return selected;
}

void Program::set_constants(std::span<const ur_specialization_constant_info_t> constants) {
  const std::lock_guard lock(mutex);
  for (const auto& constant : constants) {
    const auto* value = static_cast<const std::byte*>(not_null(constant.pValue));
    require(constant.size != 0 && constant.size <= 8, UR_RESULT_ERROR_INVALID_VALUE,
            "a specialisation constant takes 1 to 8 bytes");
    for (Target& each : targets) {
      for (auto& source : each.sources) {
        require(spirv::is_spirv(*source.code), UR_RESULT_ERROR_INVALID_PROGRAM,
                "a native binary has no specialisation constants");
        source.constants[constant.id].assign(value, value + constant.size);
      }
    }
  }
}

void Program::set_sub_group_size(const std::string& kernel, std::uint32_t size, bool by_row) {
  const std::lock_guard lock(mutex);
  for (Target& each : targets) {
    for (auto& source : each.sources) source.sub_groups_by_row = by_row;
  }
  const auto found = declared.find(kernel);
  if (found == declared.end() || found->second.name.empty()) {
    throw Error(UR_RESULT_ERROR_INVALID_KERNEL_NAME,
                "the program has no SPIR-V kernel \"" + kernel + '"');
  }
  if (found->second.required_sub_group_size != 0) return;
  for (const Target& each : targets) {
    if (std::ranges::count(each.device->sub_group_sizes(), size) == 0) {
      throw Error(
          UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
          "the device cannot give kernel \"" + kernel + "\" sub-groups of " + std::to_string(size));
    }
  }
  for (Target& each : targets) {
    for (auto& source : each.sources) source.sub_group_sizes[kernel] = size;
  }
}

void Program::compile(std::span<Device* const> devices, const std::string& options) {
  const std::lock_guard lock(mutex);
  for (Target* each : select(devices)) {
    for (auto& source : each->sources) source.options = options;
    each->options = options;
    each->status = UR_PROGRAM_BUILD_STATUS_SUCCESS;
    if (each->module) context->retire(std::move(each->module));
  }
}

void Program::build_target(Target& target, const std::string& link_options) {
  if (target.module) context->retire(std::move(target.module));
  target.status = UR_PROGRAM_BUILD_STATUS_ERROR;
  target.log.clear();
  try {
    target.module =
        context->driver->build(*target.device->driver, target.sources, link_options, target.log);
  } catch (const Error& error) {
    if (!target.log.empty()) {
      throw Error(error.result, error.what() + (":\n" + target.log), error.driver_code);
    }
    target.log = error.what();
    throw;
  }
  target.status = UR_PROGRAM_BUILD_STATUS_SUCCESS;
}

void Program::build(std::span<Device* const> devices, const std::string& options) {
  const std::lock_guard lock(mutex);
  for (Target* each : select(devices)) {
    for (auto& source : each->sources) source.options = options;
    each->options = options;
    build_target(*each, "");
  }
}

void Program::link(std::span<Device* const> devices, std::span<Program* const> inputs,
                   const std::string& options) {
  for (Device* device : distinct(devices))
    targets.push_back({.device = device, .options = options});
  for (Program* input : inputs) {
    const std::lock_guard lock(input->mutex);
    for (Target& each : targets) {
      const auto& sources = input->target(*each.device).sources;
      each.sources.insert(each.sources.end(), sources.begin(), sources.end());
    }
    declared.insert(input->declared.begin(), input->declared.end());
    global_names_.insert(input->global_names_.begin(), input->global_names_.end());
  }

  for (Target& each : targets) {
    each.status = UR_PROGRAM_BUILD_STATUS_SUCCESS;
    if (options.find("-create-library") != std::string::npos) continue;
    try {
      build_target(each, options);
    } catch (Error& error) {
      if (error.result == UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE) {
        error.result = UR_RESULT_ERROR_PROGRAM_LINK_FAILURE;
      }
      throw;
    }
  }
}

std::span<std::byte> Program::global(Device& device, const std::string& name) {
  const std::lock_guard lock(mutex);
  const auto& module = target(device).module;
  require(module != nullptr, UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE,
          "the program has not been built for this device");
  const auto renamed = global_names_.find(name);
  return module->global(renamed == global_names_.end() ? name : renamed->second);
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urProgramCreateWithIL(ur_context_handle_t handle, const void* il, size_t size,
                                  const ur_program_properties_t* properties,
                                  ur_program_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(result);
    const auto code = copy_code(il, size);
    require(urr::spirv::is_spirv(*code), UR_RESULT_ERROR_INVALID_BINARY,
            "the program is not SPIR-V");
    auto program = Ref<Program>::make(context);
    for (const auto& device : context.devices) program->add_source(*device, code);
    program->add_metadata(properties);
    *result = program.hand_over();
  });
}

ur_result_t urProgramCreateWithBinary(ur_context_handle_t handle, uint32_t count,
                                      ur_device_handle_t* handles, size_t* sizes,
                                      const uint8_t** binaries,
                                      const ur_program_properties_t* properties,
                                      ur_program_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(sizes);
    not_null(binaries);
    not_null(result);
    const std::vector<Device*> devices = members(context, count, handles);
    auto program = Ref<Program>::make(context);
    for (uint32_t i = 0; i < count; ++i) {
      program->add_source(*devices[i], copy_code(binaries[i], sizes[i]));
    }
    program->add_metadata(properties);
    *result = program.hand_over();
  });
}

ur_result_t urProgramBuild(ur_context_handle_t context, ur_program_handle_t program,
                           const char* options) {
  return guarded([&] {
    Context::from(context);
    Program::from(program).build({}, or_empty(options));
  });
}

ur_result_t urProgramBuildExp(ur_program_handle_t handle, uint32_t count,
                              ur_device_handle_t* devices, const char* options) {
  return guarded([&] {
    Program& program = Program::from(handle);
    program.build(members(*program.context, count, devices), or_empty(options));
  });
}

ur_result_t urProgramCompile(ur_context_handle_t context, ur_program_handle_t program,
                             const char* options) {
  return guarded([&] {
    Context::from(context);
    Program::from(program).compile({}, or_empty(options));
  });
}

ur_result_t urProgramCompileExp(ur_program_handle_t handle, uint32_t count,
                                ur_device_handle_t* devices, const char* options) {
  return guarded([&] {
    Program& program = Program::from(handle);
    program.compile(members(*program.context, count, devices), or_empty(options));
  });
}

ur_result_t urProgramLink(ur_context_handle_t handle, uint32_t count,
                          const ur_program_handle_t* programs, const char* options,
                          ur_program_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    std::vector<Device*> devices;
    if (count != 0) {
      for (const auto& target : Program::from(*not_null(programs)).targets) {
        devices.push_back(target.device);
      }
    }
    link_programs(context, devices, count, programs, options, result);
  });
}

ur_result_t urProgramLinkExp(ur_context_handle_t handle, uint32_t device_count,
                             ur_device_handle_t* devices, uint32_t count,
                             const ur_program_handle_t* programs, const char* options,
                             ur_program_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    link_programs(context, members(context, device_count, devices), count, programs, options,
                  result);
  });
}

ur_result_t urProgramRetain(ur_program_handle_t program) {
  return Program::retain_handle(program);
}

ur_result_t urProgramRelease(ur_program_handle_t program) {
  return Program::release_handle(program);
}

ur_result_t urProgramSetSpecializationConstants(
    ur_program_handle_t handle, uint32_t count,
    const ur_specialization_constant_info_t* constants) {
  return guarded([&] {
    Program& program = Program::from(handle);
    not_null(constants);
    require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "the list of constants is empty");
    program.set_constants({constants, count});
  });
}

ur_result_t urProgramGetGlobalVariablePointer(ur_device_handle_t device_handle,
                                              ur_program_handle_t handle, const char* name,
                                              size_t* size, void** pointer) {
  return guarded([&] {
    Device& device = Device::from(device_handle);
    Program& program = Program::from(handle);
    not_null(pointer);
    const std::span<std::byte> global = program.global(device, not_null(name));
    if (size) *size = global.size();
    *pointer = global.data();
  });
}

ur_result_t urProgramGetInfo(ur_program_handle_t handle, ur_program_info_t property,
                             size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    Program& program = Program::from(handle);
    const Answer answer(capacity, value, size);
    const std::lock_guard lock(program.mutex);
    const auto& targets = program.targets;
    switch (property) {
      case UR_PROGRAM_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(program.references());
      case UR_PROGRAM_INFO_CONTEXT:
        return answer.set<ur_context_handle_t>(program.context->handle());
      case UR_PROGRAM_INFO_NUM_DEVICES: return answer.set<uint32_t>(targets.size());
      case UR_PROGRAM_INFO_DEVICES: {
        std::vector<ur_device_handle_t> devices(targets.size());
        for (size_t i = 0; i < targets.size(); ++i) devices[i] = targets[i].device->handle();
        return answer.list<ur_device_handle_t>(devices);
      }
      case UR_PROGRAM_INFO_IL: {
        const auto& sources = targets.front().sources;
        const backend::Bytes& code = *sources.front().code;
        return answer.bytes(code.data(),
                            sources.size() == 1 && urr::spirv::is_spirv(code) ? code.size() : 0);
      }
      case UR_PROGRAM_INFO_BINARY_SIZES: {
        std::vector<size_t> sizes(targets.size());
        for (size_t i = 0; i < targets.size(); ++i) sizes[i] = binary_of(targets[i]).size();
        return answer.list<size_t>(sizes);
      }
      case UR_PROGRAM_INFO_BINARIES: {
        // The caller passes one pointer per device, each to room for that device's binary.
        if (size) *size = targets.size() * sizeof(void*);
        if (!value) return;
        require(capacity >= targets.size() * sizeof(void*), UR_RESULT_ERROR_INVALID_SIZE,
                "the answer does not fit");
        for (size_t i = 0; i < targets.size(); ++i) {
          if (auto* to = static_cast<std::byte**>(value)[i]) {
            std::ranges::copy(binary_of(targets[i]), to);
          }
        }
        return;
      }
      case UR_PROGRAM_INFO_NUM_KERNELS: return answer.set<size_t>(kernel_names(program).size());
      case UR_PROGRAM_INFO_KERNEL_NAMES: {
        std::string names;
        for (const auto& name : kernel_names(program)) names += (names.empty() ? "" : ";") + name;
        return answer.text(names);
      }
      default: unknown_property();
    }
  });
}

ur_result_t urProgramGetBuildInfo(ur_program_handle_t handle, ur_device_handle_t device_handle,
                                  ur_program_build_info_t property, size_t capacity, void* value,
                                  size_t* size) {
  return guarded([&] {
    Program& program = Program::from(handle);
    const Device& device = Device::from(device_handle);
    const Answer answer(capacity, value, size);
    const std::lock_guard lock(program.mutex);
    const Program::Target& target = program.target(device);
    switch (property) {
      case UR_PROGRAM_BUILD_INFO_STATUS:
        return answer.set<ur_program_build_status_t>(target.status);
      case UR_PROGRAM_BUILD_INFO_OPTIONS: return answer.text(target.options);
      case UR_PROGRAM_BUILD_INFO_LOG: return answer.text(target.log);
      case UR_PROGRAM_BUILD_INFO_BINARY_TYPE: {
        ur_program_binary_type_t type = UR_PROGRAM_BINARY_TYPE_NONE;
        if (target.module) {
          type = UR_PROGRAM_BINARY_TYPE_EXECUTABLE;
        } else if (target.status == UR_PROGRAM_BUILD_STATUS_SUCCESS) {
          type = target.options.find("-create-library") != std::string::npos
                     ? UR_PROGRAM_BINARY_TYPE_LIBRARY
                     : UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
        }
        return answer.set<ur_program_binary_type_t>(type);
      }
      default: unknown_property();
    }
  });
}
