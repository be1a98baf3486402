// A stand-in for ROCm's libamdhip64, which forwards to the CUDA driver. It calls the first NVIDIA
// GPU a gfx1100, whose waves are as wide as its warps.
//
// No AMD code runs. A module is a code object followed by the same kernels as PTX, as
// twin_translator.cpp makes it. But as in ROCm, the code object's metadata says where each argument
// is taken from. Where ROCm's source shows it to be stricter than CUDA, or to wait, so does this.
#include <elf.h>
#include <hip/hip_runtime_api.h>

#include <cstring>
#include <list>
#include <mutex>

#include "adapters/hip/code_object.hpp"
#include "tests/translate/cuda_driver.hpp"

// The two number their errors alike.
#define URR_FORWARD(function, ...)                                                                 \
  [&] {                                                                                            \
    static const auto pointer =                                                                    \
        reinterpret_cast<decltype(&(function))>(urr::translate::cuda_symbol(URR_QUOTE(function))); \
    enter();                                                                                       \
    return static_cast<hipError_t>(pointer(__VA_ARGS__));                                          \
  }()

struct ihipModuleSymbol_t {  // NOLINT(readability-identifier-naming): HIP's name.
  CUfunction twin;
  std::vector<urr::translate::Parameter> parameters;
};

struct ihipModule_t {  // NOLINT(readability-identifier-naming): HIP's name.
  /// The caller's bytes, which must last.
  std::string_view image;
  CUmodule twin;
  std::mutex mutex;
  std::list<ihipModuleSymbol_t> functions;
};

namespace {

using urr::adapters::hip::read_code_object;

constexpr const char* architecture = "gfx1100";
constexpr int local_bytes = 64 * 1024;

/// HIP needs no context to be made current.
void enter() {
  thread_local const bool opened = (urr::translate::open_cuda(), true);
  static_cast<void>(opened);
}

CUstream twin(hipStream_t stream) {
  return reinterpret_cast<CUstream>(stream);
}
CUevent twin(hipEvent_t event) {
  return reinterpret_cast<CUevent>(event);
}
CUdeviceptr address(const void* memory) {
  return reinterpret_cast<CUdeviceptr>(memory);
}
CUdeviceptr* address_of(void** pointer) {
  return reinterpret_cast<CUdeviceptr*>(pointer);
}

CUmemLocation location(int device) {
  return {device == hipCpuDeviceId ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, 0};
}

int attribute(CUdevice_attribute which) {
  int value = 0;
  URR_CUDA(cuDeviceGetAttribute, &value, which, 0);
  return value;
}

bool is_known(const void* memory) {
  unsigned type = 0;
  return URR_FORWARD(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                     address(memory)) == hipSuccess;
}

/// A copy from or to pageable memory waits.
hipError_t end_copy(hipError_t status, void* to, const void* from, hipStream_t stream) {
  const bool waits = status == hipSuccess && !(is_known(to) && is_known(from));
  return waits ? hipStreamSynchronize(stream) : status;
}

}  // namespace

hipError_t hipInit(unsigned /*flags*/) try {
  enter();
  return hipSuccess;
} catch (const std::exception&) {
  return hipErrorNoDevice;
}
hipError_t hipRuntimeGetVersion(int* version) {
  *version = HIP_VERSION;
  return hipSuccess;
}
const char* hipGetErrorName(hipError_t status) {
  const char* name = nullptr;
  static_cast<void>(URR_FORWARD(cuGetErrorName, static_cast<CUresult>(status), &name));
  return name ? name : "hipErrorUnknown";
}
const char* hipGetErrorString(hipError_t status) {
  return hipGetErrorName(status);
}

hipError_t hipGetDeviceCount(int* count) {
  *count = 1;
  return hipSuccess;
}
hipError_t hipGetDevice(int* device) {
  *device = 0;
  return hipSuccess;
}
hipError_t hipSetDevice(int device) {
  return device == 0 ? hipSuccess : hipErrorInvalidDevice;
}
hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return URR_FORWARD(cuDeviceGetUuid, reinterpret_cast<CUuuid*>(uuid), device);
}
hipError_t hipDeviceGetPCIBusId(char* text, int size, int device) {
  return URR_FORWARD(cuDeviceGetPCIBusId, text, size, device);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
  *properties = {};
  std::strcpy(properties->gcnArchName, architecture);
  properties->sharedMemPerBlock = local_bytes;
  properties->warpSize = 32;
  properties->maxThreadsPerBlock = properties->maxThreadsDim[0] = properties->maxThreadsDim[1] =
      1024;
  properties->maxThreadsDim[2] = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  properties->multiProcessorCount = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  // The variable takes the adapter down its path for kernels without HMM.
  properties->managedMemory = properties->concurrentManagedAccess =
      std::getenv("URR_TEST_NO_MANAGED_MEMORY") == nullptr;
  const std::string_view prefix = "stand-in over ";
  URR_CUDA(cuDeviceGetName, properties->name + prefix.copy(properties->name, prefix.size()), 128,
           device);
  return URR_FORWARD(cuDeviceTotalMem, &properties->totalGlobalMem, device);
}

hipError_t hipMemGetInfo(size_t* available, size_t* total) {
  return URR_FORWARD(cuMemGetInfo, available, total);
}
hipError_t hipMalloc(void** memory, size_t size) {
  return URR_FORWARD(cuMemAlloc, address_of(memory), size);
}
hipError_t hipMallocManaged(void** memory, size_t size, unsigned flags) {
  return URR_FORWARD(cuMemAllocManaged, address_of(memory), size, flags);
}
hipError_t hipHostMalloc(void** memory, size_t size, unsigned flags) {
  return URR_FORWARD(cuMemHostAlloc, memory, size, flags & ~hipHostMallocCoherent);
}
// Both wait for the whole device.
hipError_t hipFree(void* memory) {
  static_cast<void>(URR_FORWARD(cuCtxSynchronize));
  return URR_FORWARD(cuMemFree, address(memory));
}
hipError_t hipHostFree(void* memory) {
  static_cast<void>(URR_FORWARD(cuCtxSynchronize));
  return URR_FORWARD(cuMemFreeHost, memory);
}
hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, size_t* size, hipDeviceptr_t memory) {
  if (!is_known(memory)) return hipErrorNotFound;
  return URR_FORWARD(cuMemGetAddressRange, address_of(start), size, address(memory));
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind /*kind*/,
                          hipStream_t stream) {
  return end_copy(URR_FORWARD(cuMemcpyAsync, address(to), address(from), size, twin(stream)), to,
                  from, stream);
}

hipError_t hipMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind, hipStream_t stream) {
  static_assert(hipMemcpyHostToDevice == 1 && hipMemcpyDeviceToHost == 2);
  if (kind != 2 * is_known(from) + is_known(to)) return hipErrorInvalidMemcpyDirection;
  if (width > to_pitch || width > from_pitch) return hipErrorInvalidPitchValue;
  const CUDA_MEMCPY2D shape{
      0,     0,     CU_MEMORYTYPE_UNIFIED, nullptr, address(from), nullptr, from_pitch,
      0,     0,     CU_MEMORYTYPE_UNIFIED, nullptr, address(to),   nullptr, to_pitch,
      width, height};
  return end_copy(URR_FORWARD(cuMemcpy2DAsync, &shape, twin(stream)), to, from, stream);
}

hipError_t hipMemsetD8Async(void* to, unsigned char value, size_t count, hipStream_t stream) {
  return URR_FORWARD(cuMemsetD8Async, address(to), value, count, twin(stream));
}
hipError_t hipMemsetD16Async(void* to, unsigned short value, size_t count, hipStream_t stream) {
  return URR_FORWARD(cuMemsetD16Async, address(to), value, count, twin(stream));
}
hipError_t hipMemsetD32Async(void* to, int value, size_t count, hipStream_t stream) {
  return URR_FORWARD(cuMemsetD32Async, address(to), value, count, twin(stream));
}
hipError_t hipMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  return URR_FORWARD(cuMemsetD2D8Async, address(to), pitch, value, width, height, twin(stream));
}
hipError_t hipMemPrefetchAsync(const void* memory, size_t size, int device, hipStream_t stream) {
  return URR_FORWARD(cuMemPrefetchAsync_v2, address(memory), size, location(device), 0,
                     twin(stream));
}
hipError_t hipMemAdvise(const void* memory, size_t size, hipMemoryAdvise advice, int device) {
  return URR_FORWARD(cuMemAdvise_v2, address(memory), size, static_cast<CUmem_advise>(advice),
                     location(device));
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  return URR_FORWARD(cuStreamCreateWithPriority, reinterpret_cast<CUstream*>(stream), flags,
                     priority);
}
hipError_t hipStreamQuery(hipStream_t stream) {
  return URR_FORWARD(cuStreamQuery, twin(stream));
}
hipError_t hipStreamSynchronize(hipStream_t stream) {
  return URR_FORWARD(cuStreamSynchronize, twin(stream));
}
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return URR_FORWARD(cuStreamWaitEvent, twin(stream), twin(event), flags);
}
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return URR_FORWARD(cuEventCreate, reinterpret_cast<CUevent*>(event), flags);
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return URR_FORWARD(cuEventRecord, twin(event), twin(stream));
}
hipError_t hipEventQuery(hipEvent_t event) {
  return URR_FORWARD(cuEventQuery, twin(event));
}
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t from, hipEvent_t to) {
  return URR_FORWARD(cuEventElapsedTime, milliseconds, twin(from), twin(to));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const std::string_view object(static_cast<const char*>(image),
                                header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
  if (read_code_object(object).architecture != architecture) return hipErrorNoBinaryForGpu;
  CUmodule loaded = nullptr;
  const hipError_t status = URR_FORWARD(cuModuleLoadData, &loaded, object.end());
  if (status == hipSuccess) *module = new ihipModule_t{object, loaded};
  return status;
}
hipError_t hipModuleUnload(hipModule_t module) {
  const hipError_t status = URR_FORWARD(cuModuleUnload, module->twin);
  delete module;
  return status;
}
hipError_t hipModuleGetGlobal(hipDeviceptr_t* memory, size_t* size, hipModule_t module,
                              const char* name) {
  return URR_FORWARD(cuModuleGetGlobal, address_of(memory), size, module->twin, name);
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  const auto kernels = read_code_object(module->image).kernels;
  CUfunction found = nullptr;
  if (!kernels.contains(name) ||
      URR_FORWARD(cuModuleGetFunction, &found, module->twin, name) != hipSuccess) {
    return hipErrorNotFound;
  }
  int own = 0;
  URR_CUDA(cuFuncGetAttribute, &own, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, found);
  const std::lock_guard lock(module->mutex);
  *function = &module->functions.emplace_back(found, kernels.at(name));
  return URR_FORWARD(cuFuncSetAttribute, found, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     local_bytes - own);
}
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
  return URR_FORWARD(cuFuncGetAttribute, value, static_cast<CUfunction_attribute>(which),
                     function->twin);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned dynamic_bytes, hipStream_t stream,
                                 void** listed, void** extra) {
  if (std::uint64_t{grid_x} * block_x > UINT32_MAX) return hipErrorInvalidConfiguration;
  std::vector<void*> arguments;
  for (const auto& parameter : function->parameters) {
    if (listed || !extra || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
        extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END ||
        parameter.offset + parameter.size > *static_cast<size_t*>(extra[3])) {
      return hipErrorInvalidValue;
    }
    arguments.push_back(static_cast<char*>(extra[1]) + parameter.offset);
  }
  return URR_FORWARD(cuLaunchKernel, function->twin, grid_x, grid_y, grid_z, block_x, block_y,
                     block_z, dynamic_bytes, twin(stream), arguments.data(), nullptr);
}
