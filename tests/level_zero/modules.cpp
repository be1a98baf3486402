// Modules and kernels.
#include <cstring>
#include <sstream>

#include "adapters/core/build_options.hpp"
#include "tests/level_zero/driver.hpp"

namespace urr::level_zero_driver {

struct Log : _ze_module_build_log_handle_t {
  std::string text;
};

namespace {

using Program = std::unique_ptr<std::remove_pointer_t<cl_program>, decltype(&clReleaseProgram)>;

template <class Query, class... Arguments>
std::string query_text(Query query, Arguments... arguments) {
  std::size_t size = 0;
  check(query(arguments..., 0, nullptr, &size));
  std::vector<char> text(size + 1);
  check(query(arguments..., size, text.data(), nullptr));
  return text.data();
}

template <class T, class Query, class... Arguments>
T query_value(Query query, Arguments... arguments) {
  T value{};
  check(query(arguments..., sizeof value, &value, nullptr));
  return value;
}

std::string opencl_options(const char* options) {
  return adapters::options_for_opencl(options ? options : "");
}

Program load_spirv(Context& context, const void* code, std::size_t size,
                   const ze_module_constants_t* constants) {
  Program program(clCreateProgramWithIL(context.id, code, size, nullptr), clReleaseProgram);
  require(program != nullptr, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
  for (std::uint32_t i = 0; constants && i < constants->numConstants; ++i) {
    // OpenCL takes only the constant's own size. Like Intel's driver, this refuses an unknown id.
    const auto takes = [&](std::size_t width) {
      return clSetProgramSpecializationConstant(program.get(), constants->pConstantIds[i], width,
                                                constants->pConstantValues[i]) == CL_SUCCESS;
    };
    require(takes(8) || takes(4) || takes(2) || takes(1), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
  }
  return program;
}

/// Returns the program even if it failed, for its log.
Program link(Context& context, const ze_module_program_exp_desc_t& all, cl_int& status) {
  rule(!plays("old") && all.stype == ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
       "an extension needs its stype, and a driver that has it");
  std::vector<Program> objects;
  std::vector<cl_program> ids;
  for (std::uint32_t i = 0; i < all.count; ++i) {
    Program object = load_spirv(context, all.pInputModules[i], all.inputSizes[i],
                                all.pConstants ? all.pConstants[i] : nullptr);
    const std::string options = opencl_options(all.pBuildFlags ? all.pBuildFlags[i] : nullptr);
    status = clCompileProgram(object.get(), 0, nullptr, options.c_str(), 0, nullptr, nullptr,
                              nullptr, nullptr);
    if (status != CL_SUCCESS) return object;
    ids.push_back(objects.emplace_back(std::move(object)).get());
  }
  return {
      clLinkProgram(context.id, 0, nullptr, "", ids.size(), ids.data(), nullptr, nullptr, &status),
      clReleaseProgram};
}

Program build(Context& context, const ze_module_desc_t& description, cl_int& status) {
  if (description.pNext) {
    return link(context, *static_cast<const ze_module_program_exp_desc_t*>(description.pNext),
                status);
  }
  Program program(nullptr, clReleaseProgram);
  const std::uint8_t* code = description.pInputModule;
  if (description.format == ZE_MODULE_FORMAT_IL_SPIRV) {
    program = load_spirv(context, code, description.inputSize, description.pConstants);
  } else {
    rule(!description.pConstants, "only SPIR-V has specialisation constants");
    program.reset(clCreateProgramWithBinary(context.id, 1, &opencl().device, &description.inputSize,
                                            &code, nullptr, &status));
    require(status == CL_SUCCESS, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
  }
  status = clBuildProgram(program.get(), 0, nullptr,
                          opencl_options(description.pBuildFlags).c_str(), nullptr, nullptr);
  return program;
}

void create_module(Context* context, Device* device, const ze_module_desc_t* description,
                   ze_module_handle_t* result, ze_module_build_log_handle_t* log) {
  rule(description->stype == ZE_STRUCTURE_TYPE_MODULE_DESC, "a module needs its stype");
  if (log) *log = new Log;
  cl_int status = CL_SUCCESS;
  Program program = build(*context, *description, status);
  require(program != nullptr, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
  const std::string said =
      query_text(clGetProgramBuildInfo, program.get(), opencl().device, CL_PROGRAM_BUILD_LOG);

  const auto* all = static_cast<const ze_module_program_exp_desc_t*>(description->pNext);
  const char* options = !all               ? description->pBuildFlags
                        : all->pBuildFlags ? all->pBuildFlags[0]
                                           : nullptr;
  Module module{{}, context, device, program.get(), options ? options : ""};
  if (status == CL_SUCCESS) {
    std::istringstream names(query_text(clGetProgramInfo, module.id, CL_PROGRAM_KERNEL_NAMES));
    for (std::string name; std::getline(names, name, ';');) module.names.push_back(name);
    module.names.emplace_back("Intel_Symbol_Table_Void_Program");
  } else if (said.find("Symbols not found") != std::string::npos) {
    module.unresolved = said;
  } else {
    if (log) own(*log)->text = said;
    throw ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  }
  module.id = program.release();
  ++context->children;
  *result = new Module(std::move(module));
}

void destroy_module(Module* module) {
  rule(module->kernels == 0, "a module must outlive its kernels");
  check(clReleaseProgram(module->id));
  --module->context->children;
  delete module;
}

void get_module_properties(Module* module, ze_module_properties_t* properties) {
  rule(properties->stype == ZE_STRUCTURE_TYPE_MODULE_PROPERTIES, "properties need their stype");
  properties->flags = module->unresolved.empty() ? 0 : ZE_MODULE_PROPERTY_FLAG_IMPORTS;
}

/// No module exports anything, so this only tells what is undefined.
void link_dynamically(std::uint32_t count, ze_module_handle_t* modules,
                      ze_module_build_log_handle_t* log) {
  std::string unresolved;
  for (auto* module : std::span(modules, count)) unresolved += own(module)->unresolved;
  if (log) *log = new Log{{}, unresolved};
  require(unresolved.empty(), ZE_RESULT_ERROR_MODULE_LINK_FAILURE);
}

void get_kernel_names(Module* module, std::uint32_t* count, const char** names) {
  enumerate(module->names.size(), count, names,
            [&](auto& name, int i) { name = module->names[i].c_str(); });
}

void get_global(Module* module, const char* name, std::size_t* size, void** address) {
  using Find = cl_int (*)(cl_device_id, cl_program, const char*, std::size_t*, void**);
  static const auto find = reinterpret_cast<Find>(clGetExtensionFunctionAddressForPlatform(
      opencl().platform, "clGetDeviceGlobalVariablePointerINTEL"));
  require(module->options.find("-ze-take-global-address") != std::string::npos &&
              find(opencl().device, module->id, name, size, address) == CL_SUCCESS,
          ZE_RESULT_ERROR_INVALID_GLOBAL_NAME);
}

void get_binary(Module* module, std::size_t* size, std::uint8_t* bytes) {
  const auto needed =
      query_value<std::size_t>(clGetProgramInfo, module->id, CL_PROGRAM_BINARY_SIZES);
  rule(!bytes || *size >= needed, "a binary needs room");
  *size = needed;
  if (bytes)
    check(clGetProgramInfo(module->id, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
}

void get_log(Log* log, std::size_t* size, char* text) {
  rule(!text || *size > log->text.size(), "a log needs room");
  *size = log->text.size() + 1;
  if (text) std::memcpy(text, log->text.c_str(), *size);
}

void destroy_log(Log* log) {
  delete log;
}

void create_kernel(Module* module, const ze_kernel_desc_t* description,
                   ze_kernel_handle_t* result) {
  rule(description->stype == ZE_STRUCTURE_TYPE_KERNEL_DESC, "a kernel needs its stype");
  require(module->unresolved.empty(), ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED);
  cl_kernel id = clCreateKernel(module->id, description->pKernelName, nullptr);
  require(id, ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
  auto* kernel = new Kernel{{}, module, id};
  kernel->arguments.resize(query_value<cl_uint>(clGetKernelInfo, id, CL_KERNEL_NUM_ARGS));
  ++module->kernels;
  *result = kernel;
}

void destroy_kernel(Kernel* kernel) {
  rule(!kernel->uses.any(), "a kernel must outlive its launches");
  check(clReleaseKernel(kernel->id));
  --kernel->module->kernels;
  delete kernel;
}

using Size3 = std::array<std::size_t, 3>;

Size3 required_size(const Kernel& kernel) {
  return query_value<Size3>(clGetKernelWorkGroupInfo, kernel.id, opencl().device,
                            CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
}

void get_kernel_properties(Kernel* kernel, ze_kernel_properties_t* properties) {
  rule(properties->stype == ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, "properties need their stype");
  const Size3 required = required_size(*kernel);
  const Size3 local = required[0] != 0 ? required : Size3{max_group_size, 1, 1};
  const auto width =
      query_value<std::size_t>(clGetKernelSubGroupInfo, kernel->id, opencl().device,
                               CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof local, &local);
  *properties = {properties->stype, properties->pNext};
  properties->numKernelArgs = kernel->arguments.size();
  properties->requiredGroupSizeX = required[0];
  properties->requiredGroupSizeY = required[1];
  properties->requiredGroupSizeZ = required[2];
  properties->maxSubgroupSize = width;
  properties->maxNumSubgroups = max_group_size / width;
  properties->localMemSize = query_value<cl_ulong>(clGetKernelWorkGroupInfo, kernel->id,
                                                   opencl().device, CL_KERNEL_LOCAL_MEM_SIZE);
}

void set_argument(Kernel* kernel, std::uint32_t index, std::size_t size, const void* value) {
  require(index < kernel->arguments.size(), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  Kernel::Argument argument{true};
  if (value && size == sizeof(void*)) std::memcpy(&argument.pointer, value, size);
  // OpenCL tells a parameter's kind only by refusing the others.
  static const auto set_pointer = URR_EXTENSION(clSetKernelArgMemPointerINTEL);
  if (size != sizeof(void*) || set_pointer(kernel->id, index, argument.pointer) != CL_SUCCESS) {
    argument = {true, nullptr, value ? 0 : size};
    require(clSetKernelArg(kernel->id, index, size, value) == CL_SUCCESS,
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
  }
  kernel->arguments[index] = argument;
}

void set_group_size(Kernel* kernel, std::size_t x, std::size_t y, std::size_t z) {
  const Size3 required = required_size(*kernel);
  require(x * y * z != 0 && x * y * z <= max_group_size &&
              (required[0] == 0 || required == Size3{x, y, z}),
          ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
  kernel->group = {x, y, z};
}

void suggest_group_size(Kernel*, std::uint32_t width, std::uint32_t height, std::uint32_t depth,
                        std::uint32_t* x, std::uint32_t* y, std::uint32_t* z) {
  std::uint32_t room = 256;
  for (const auto& [global, local] : {std::pair{width, x}, {height, y}, {depth, z}}) {
    require(global != 0, ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
    *local = room;
    while (global % *local != 0) --*local;
    room /= *local;
  }
}

void set_indirect_access(Kernel* kernel, ze_kernel_indirect_access_flags_t flags) {
  kernel->indirect = flags;
  // All of this driver's memory is OpenCL's host USM.
  const cl_bool yes = CL_TRUE;
  check(clSetKernelExecInfo(kernel->id, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, sizeof yes,
                            &yes));
}

void set_offset(Kernel* kernel, std::size_t x, std::size_t y, std::size_t z) {
  rule(!plays("old"), "an extension may be used only if the driver has it");
  kernel->offset = {x, y, z};
}

}  // namespace
}  // namespace urr::level_zero_driver

using namespace urr::level_zero_driver;

URR_TABLE(Module, module) {
  install<create_module>(table->pfnCreate);
  install<destroy_module>(table->pfnDestroy);
  install<link_dynamically>(table->pfnDynamicLink);
  install<get_module_properties>(table->pfnGetProperties);
  install<get_kernel_names>(table->pfnGetKernelNames);
  install<get_global>(table->pfnGetGlobalPointer);
  install<get_binary>(table->pfnGetNativeBinary);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(ModuleBuildLog, module_build_log) {
  install<get_log>(table->pfnGetString);
  install<destroy_log>(table->pfnDestroy);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Kernel, kernel) {
  install<create_kernel>(table->pfnCreate);
  install<destroy_kernel>(table->pfnDestroy);
  install<get_kernel_properties>(table->pfnGetProperties);
  install<set_argument>(table->pfnSetArgumentValue);
  install<set_group_size>(table->pfnSetGroupSize);
  install<suggest_group_size>(table->pfnSuggestGroupSize);
  install<set_indirect_access>(table->pfnSetIndirectAccess);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(KernelExp, kernel_exp) {
  install<set_offset>(table->pfnSetGlobalOffsetExp);
  return ZE_RESULT_SUCCESS;
}
