#include "adapters/opencl/api.hpp"

#include "adapters/core/library.hpp"

namespace urr::adapters::opencl {
namespace {

ur_result_t to_result(cl_int status) {
  switch (status) {
    case CL_OUT_OF_HOST_MEMORY: return UR_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    case CL_OUT_OF_RESOURCES: return UR_RESULT_ERROR_OUT_OF_RESOURCES;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case CL_INVALID_BUFFER_SIZE: return UR_RESULT_ERROR_INVALID_USM_SIZE;
    case CL_INVALID_VALUE: return UR_RESULT_ERROR_INVALID_VALUE;
    case CL_INVALID_OPERATION: return UR_RESULT_ERROR_INVALID_OPERATION;
    case CL_INVALID_DEVICE: return UR_RESULT_ERROR_INVALID_DEVICE;
    case CL_DEVICE_PARTITION_FAILED: return UR_RESULT_ERROR_DEVICE_PARTITION_FAILED;
    case CL_INVALID_DEVICE_PARTITION_COUNT: return UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT;
    case CL_INVALID_BINARY: return UR_RESULT_ERROR_INVALID_BINARY;
    case CL_INVALID_SPEC_ID: return UR_RESULT_ERROR_INVALID_SPEC_ID;
    case CL_COMPILER_NOT_AVAILABLE: return UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE;
    case CL_INVALID_BUILD_OPTIONS:
    case CL_INVALID_COMPILER_OPTIONS:
    case CL_COMPILE_PROGRAM_FAILURE:
    case CL_BUILD_PROGRAM_FAILURE: return UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
    case CL_INVALID_LINKER_OPTIONS:
    case CL_LINK_PROGRAM_FAILURE: return UR_RESULT_ERROR_PROGRAM_LINK_FAILURE;
    case CL_INVALID_KERNEL_NAME: return UR_RESULT_ERROR_INVALID_KERNEL_NAME;
    case CL_INVALID_ARG_INDEX: return UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    case CL_INVALID_ARG_SIZE: return UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    case CL_INVALID_ARG_VALUE: return UR_RESULT_ERROR_INVALID_ARGUMENT;
    case CL_INVALID_WORK_GROUP_SIZE: return UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE;
    case CL_INVALID_WORK_ITEM_SIZE: return UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE;
    case CL_INVALID_GLOBAL_WORK_SIZE: return UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION;
    case CL_MEM_COPY_OVERLAP: return UR_RESULT_ERROR_OVERLAPPING_REGIONS;
    case CL_INVALID_IMAGE_SIZE: return UR_RESULT_ERROR_INVALID_IMAGE_SIZE;
    case CL_IMAGE_FORMAT_NOT_SUPPORTED: return UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT;
    case CL_INVALID_IMAGE_DESCRIPTOR:
    case CL_INVALID_IMAGE_FORMAT_DESCRIPTOR: return UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    case CL_PROFILING_INFO_NOT_AVAILABLE: return UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE;
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
      return UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS;
    default: return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  }
}

}  // namespace

const Api& cl() {
  static const Api loaded = [] {
    const Library library("libOpenCL.so.1",
                          "install an ICD loader for OpenCL 3.0, such as ocl-icd");
    Api api;
#define URR_FIND(name) api.name = library.find<decltype(api.name)>(#name);
    URR_OPENCL_FUNCTIONS(URR_FIND)
#undef URR_FIND
    return api;
  }();
  return loaded;
}

Extensions::Extensions(cl_platform_id platform) {
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function =
        reinterpret_cast<Function>(cl().clGetExtensionFunctionAddressForPlatform(platform, name));
  };
#define URR_FIND(name) find(name, #name);
  URR_OPENCL_EXTENSIONS(URR_FIND)
  URR_FIND(clGetDeviceGlobalVariablePointerINTEL)
#undef URR_FIND
}

void throw_status(cl_int status, const char* what) {
  throw Error(to_result(status),
              std::string(what) + " failed with OpenCL error " + std::to_string(status), status);
}

}  // namespace urr::adapters::opencl
