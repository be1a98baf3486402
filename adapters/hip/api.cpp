#include "adapters/hip/api.hpp"

#include <cstdlib>
#include <vector>

#include "adapters/core/library.hpp"

namespace urr::adapters::hip {
namespace {

ur_result_t to_result(hipError_t status) {
  switch (status) {
    case hipErrorInvalidValue: return UR_RESULT_ERROR_INVALID_VALUE;
    case hipErrorOutOfMemory: return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case hipErrorLaunchOutOfResources: return UR_RESULT_ERROR_OUT_OF_RESOURCES;
    case hipErrorNotSupported: return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    case hipErrorInvalidImage:
    case hipErrorInvalidKernelFile:
    case hipErrorNoBinaryForGpu:
    case hipErrorSharedObjectInitFailed: return UR_RESULT_ERROR_INVALID_BINARY;
    // ROCm mostly ends the process on a fault in a kernel. These are for where it does not.
    case hipErrorAssert:
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorLaunchFailure: return UR_RESULT_ERROR_DEVICE_LOST;
    default: return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  }
}

/// The first that opens. ROCm's own packages do not always tell the dynamic linker their folder.
std::string find_runtime() {
  std::vector<std::string> folders{"", "/opt/rocm/lib/"};
  if (const char* root = std::getenv("ROCM_PATH"); root && *root) {
    folders.insert(folders.begin(), std::string(root) + "/lib/");
  }
  for (const std::string& folder : folders) {
    for (const char* version : {"6", "5", "7"}) {
      std::string file = folder + "libamdhip64.so." + version;
      if (dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return file;
    }
  }
  return "libamdhip64.so.6";
}

}  // namespace

const Api& api() {
  static const Api loaded = [] {
    const Library library(find_runtime().c_str(),
                          "install AMD's ROCm, version 5.2 or later, or name it in ROCM_PATH");
    Api found;
#define URR_QUOTE(name) #name
#define URR_FIND(name) found.name = library.find<decltype(found.name)>(URR_QUOTE(name));
    URR_HIP_FUNCTIONS(URR_FIND)
    return found;
  }();
  return loaded;
}

void throw_status(hipError_t status, const std::string& what) {
  const std::string name = api().hipGetErrorName(status);
  // Early releases of ROCm 5 give the name again.
  const std::string meaning = api().hipGetErrorString(status);
  throw Error(to_result(status),
              what + " failed with " + name + (meaning == name ? "" : ": " + meaning), status);
}

}  // namespace urr::adapters::hip
