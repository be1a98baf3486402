// The little of CUDA's driver that the translator's GPU checks and benchmark need. It is opened at
// run time, so that they build on a machine without a GPU.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "adapters/translate/launch.hpp"

// cuda.h defines many names as their current versions, so a name is expanded before it is quoted.
#define URR_QUOTE(name) #name
#define URR_CUDA(function, ...)                                                                    \
  [&] {                                                                                            \
    static const auto pointer =                                                                    \
        reinterpret_cast<decltype(&(function))>(urr::translate::cuda_symbol(URR_QUOTE(function))); \
    urr::translate::check_cuda(pointer(__VA_ARGS__), #function);                                   \
  }()

namespace urr::translate {

inline void* find_symbol(const std::string& library, const std::string& name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error(library + " was not found");
  void* symbol = dlsym(handle, name.c_str());
  if (symbol == nullptr) throw std::runtime_error(library + " lacks " + name);
  return symbol;
}

inline void* cuda_symbol(const char* name) {
  return find_symbol("libcuda.so.1", name);
}

inline void check_cuda(CUresult result, const std::string& function) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  reinterpret_cast<decltype(&cuGetErrorName)>(cuda_symbol("cuGetErrorName"))(result, &name);
  throw std::runtime_error(function + " failed with " + name);
}

inline std::vector<std::byte> read_file(const std::filesystem::path& path) {
  std::vector<std::byte> bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), bytes.size());
  return bytes;
}

/// Makes the first GPU current. It and all that is made on it last until the process ends.
inline void open_cuda() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  URR_CUDA(cuInit, 0);
  URR_CUDA(cuDeviceGet, &device, 0);
  URR_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  URR_CUDA(cuCtxSetCurrent, context);
}

inline void start_kernel(CUfunction function, Launch& launch) {
  std::size_t size = launch.parameters.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, launch.parameters.data(),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  URR_CUDA(cuLaunchKernel, function, launch.grid[0], launch.grid[1], launch.grid[2],
           launch.block[0], launch.block[1], launch.block[2], launch.dynamic_shared_bytes, nullptr,
           nullptr, extra.data());
}

}  // namespace urr::translate
