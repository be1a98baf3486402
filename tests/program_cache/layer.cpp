// An OpenCL layer that gives Intel's CPU driver the cache of built programs that GPU drivers have.
// Compiling is three quarters of a test's process, and each test builds the same program many
// times.
//
// A build is looked up by all that reached the driver, so different SPIR-V, constants or options
// are compiled anew. On a hit, a twin made from the driver's binary supplies the program's kernels.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace {

namespace fs = std::filesystem;

struct Program {
  std::string key;
  cl_program twin = nullptr;
  unsigned references = 1;
};

cl_icd_dispatch driver;
cl_icd_dispatch layer;
std::mutex mutex;
/// Never destroyed, since runtimes release programs after static destructors have run.
auto& programs = *new std::map<cl_program, Program>;

/// The extensions that reach a program's variables go past layers, so they would miss the twin.
bool has_variables(const std::string& spirv) {
  constexpr std::uint32_t op_variable = 59;
  constexpr std::uint32_t op_decorate = 71;
  constexpr std::uint32_t cross_workgroup = 5;
  constexpr std::uint32_t built_in = 11;
  std::set<std::uint32_t> built_ins;
  std::vector<std::uint32_t> words(spirv.size() / 4);
  std::memcpy(words.data(), spirv.data(), 4 * words.size());
  for (std::size_t at = 5; at + 3 < words.size() && words[at] >> 16 != 0; at += words[at] >> 16) {
    const std::uint32_t op = words[at] & 0xffff;
    if (op == op_decorate && words[at + 2] == built_in) built_ins.insert(words[at + 1]);
    if (op == op_variable && words[at + 3] == cross_workgroup && !built_ins.contains(words[at + 2]))
      return true;
  }
  return false;
}

std::string text_of(cl_device_id device, cl_device_info property) {
  char text[256] = "";
  driver.clGetDeviceInfo(device, property, sizeof text - 1, text, nullptr);
  return text;
}

/// Empty for a build that is not kept. PoCL has a cache of its own.
fs::path file_for(cl_program program, cl_device_id device, const char* options) {
  const char* folder = std::getenv("URR_TEST_PROGRAM_CACHE");
  const std::lock_guard lock(mutex);
  const auto found = programs.find(program);
  if (folder == nullptr || found == programs.end() ||
      !text_of(device, CL_DEVICE_VERSION).ends_with("(Build 0)")) {
    return {};
  }
  std::string key = found->second.key + '\0' + (options != nullptr ? options : "") + '\0' +
                    text_of(device, CL_DEVICE_NAME) + text_of(device, CL_DRIVER_VERSION);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (std::string_view(*variable).starts_with("CL_CONFIG_")) key += *variable;
  }
  return fs::path(folder) / std::to_string(XXH3_64bits(key.data(), key.size()));
}

cl_program load(const fs::path& file, cl_program program, cl_device_id device,
                const char* options) {
  std::ostringstream contents;
  if (!(contents << std::ifstream(file, std::ios::binary).rdbuf())) return nullptr;
  const std::string binary = std::move(contents).str();
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_context context = nullptr;
  driver.clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_program twin =
      driver.clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr);
  if (twin == nullptr) return nullptr;
  if (driver.clBuildProgram(twin, 1, &device, options, nullptr, nullptr) == CL_SUCCESS) return twin;
  driver.clReleaseProgram(twin);
  return nullptr;
}

void store(const fs::path& file, cl_program program) {
  std::size_t size = 0;
  driver.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, 0);
  char* bytes = binary.data();
  if (size == 0 || driver.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes,
                                           nullptr) != CL_SUCCESS) {
    return;
  }
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  const std::string part = file.string() + '.' + std::to_string(gettid());
  if ((std::ofstream(part, std::ios::binary) << binary).flush()) fs::rename(part, file, ignored);
  fs::remove(part, ignored);
}

void set_twin(cl_program program, cl_program twin) {
  const std::lock_guard lock(mutex);
  const auto found = programs.find(program);
  if (found == programs.end()) return;
  if (cl_program old = std::exchange(found->second.twin, twin)) driver.clReleaseProgram(old);
}

cl_program built(cl_program program) {
  const std::lock_guard lock(mutex);
  const auto found = programs.find(program);
  return found != programs.end() && found->second.twin != nullptr ? found->second.twin : program;
}

cl_program create(cl_context context, const void* spirv, std::size_t size, cl_int* result) {
  cl_program program = driver.clCreateProgramWithIL(context, spirv, size, result);
  if (program == nullptr) return nullptr;
  std::string key(static_cast<const char*>(spirv), size);
  const std::lock_guard lock(mutex);
  if (!has_variables(key)) programs[program] = {std::move(key)};
  return program;
}

cl_int specialise(cl_program program, cl_uint id, std::size_t size, const void* value) {
  const cl_int result = driver.clSetProgramSpecializationConstant(program, id, size, value);
  const std::lock_guard lock(mutex);
  if (const auto found = programs.find(program); result == CL_SUCCESS && found != programs.end()) {
    found->second.key += std::to_string(id) + '=';
    found->second.key.append(static_cast<const char*>(value), size);
  }
  return result;
}

cl_int build(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
             void (*notify)(cl_program, void*), void* data) {
  // The query fails for a program with several devices.
  cl_device_id device = nullptr;
  const bool is_plain = notify == nullptr &&
                        driver.clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof(cl_device_id),
                                                &device, nullptr) == CL_SUCCESS &&
                        (count == 0 || (count == 1 && devices != nullptr && *devices == device));
  const fs::path file = is_plain ? file_for(program, device, options) : fs::path();
  cl_program twin = file.empty() ? nullptr : load(file, program, device, options);
  set_twin(program, twin);
  if (twin != nullptr) return CL_SUCCESS;
  const cl_int result = driver.clBuildProgram(program, count, devices, options, notify, data);
  if (result == CL_SUCCESS && !file.empty()) store(file, program);
  return result;
}

cl_int retain(cl_program program) {
  const std::lock_guard lock(mutex);
  if (const auto found = programs.find(program); found != programs.end())
    ++found->second.references;
  return driver.clRetainProgram(program);
}

cl_int release(cl_program program) {
  const std::lock_guard lock(mutex);
  const auto found = programs.find(program);
  if (found != programs.end() && --found->second.references == 0) {
    if (found->second.twin != nullptr) driver.clReleaseProgram(found->second.twin);
    programs.erase(found);
  }
  return driver.clReleaseProgram(program);
}

cl_int describe(cl_program program, cl_program_info property, std::size_t room, void* value,
                std::size_t* size) {
  const bool is_own = property == CL_PROGRAM_IL || property == CL_PROGRAM_REFERENCE_COUNT;
  return driver.clGetProgramInfo(is_own ? program : built(program), property, room, value, size);
}

cl_int describe_kernel(cl_kernel kernel, cl_kernel_info property, std::size_t room, void* value,
                       std::size_t* size) {
  const cl_int result = driver.clGetKernelInfo(kernel, property, room, value, size);
  if (result != CL_SUCCESS || property != CL_KERNEL_PROGRAM || value == nullptr) return result;
  const std::lock_guard lock(mutex);
  for (const auto& [program, about] : programs) {
    if (about.twin == *static_cast<cl_program*>(value)) *static_cast<cl_program*>(value) = program;
  }
  return result;
}

/// Passes a call on to the program's twin.
template <auto Function>
constexpr auto on_twin =
    [](cl_program program, auto... rest) { return (driver.*Function)(built(program), rest...); };

}  // namespace

#pragma GCC visibility push(default)

extern "C" cl_int clGetLayerInfo(cl_layer_info property, std::size_t room, void* value,
                                 std::size_t* size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (property != CL_LAYER_API_VERSION || (value != nullptr && room < sizeof version))
    return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, &version, sizeof version);
  if (size != nullptr) *size = sizeof version;
  return CL_SUCCESS;
}

extern "C" cl_int clInitLayer(cl_uint count, const cl_icd_dispatch* target, cl_uint* own_count,
                              const cl_icd_dispatch** own) {
  *own_count = std::min<cl_uint>(count, sizeof driver / sizeof(void*));
  std::memcpy(&driver, target, *own_count * sizeof(void*));
  layer = driver;
  layer.clCreateProgramWithIL = create;
  layer.clSetProgramSpecializationConstant = specialise;
  layer.clBuildProgram = build;
  layer.clRetainProgram = retain;
  layer.clReleaseProgram = release;
  layer.clGetProgramInfo = describe;
  layer.clGetKernelInfo = describe_kernel;
  layer.clGetProgramBuildInfo = on_twin<&cl_icd_dispatch::clGetProgramBuildInfo>;
  layer.clCreateKernel = on_twin<&cl_icd_dispatch::clCreateKernel>;
  layer.clCreateKernelsInProgram = on_twin<&cl_icd_dispatch::clCreateKernelsInProgram>;
  *own = &layer;
  return CL_SUCCESS;
}

#pragma GCC visibility pop
