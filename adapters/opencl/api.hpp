// The OpenCL functions that the backend calls, found at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "adapters/core/backend.hpp"

namespace urr::adapters::opencl {

// clang-format off
#define URR_OPENCL_FUNCTIONS(X)                                                                    \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetExtensionFunctionAddressForPlatform)             \
  X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateSubDevices) X(clReleaseDevice)                    \
  X(clGetDeviceAndHostTimer) X(clCreateContext) X(clReleaseContext)                                \
  X(clCreateCommandQueueWithProperties) X(clReleaseCommandQueue) X(clFlush) X(clFinish)            \
  X(clSVMAlloc) X(clSVMFree) X(clCreateImage) X(clReleaseMemObject)                                \
  X(clCreateSamplerWithProperties) X(clReleaseSampler) X(clCreateProgramWithIL)                    \
  X(clCreateProgramWithBinary) X(clSetProgramSpecializationConstant) X(clBuildProgram)             \
  X(clCompileProgram) X(clLinkProgram) X(clGetProgramInfo) X(clGetProgramBuildInfo)                \
  X(clReleaseProgram) X(clCreateKernel) X(clGetKernelInfo) X(clGetKernelWorkGroupInfo)             \
  X(clGetKernelSubGroupInfo) X(clSetKernelArg) X(clSetKernelArgSVMPointer) X(clSetKernelExecInfo)  \
  X(clReleaseKernel) X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList)                      \
  X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueReadImage) X(clEnqueueWriteImage)        \
  X(clEnqueueCopyImage) X(clGetEventInfo) X(clGetEventProfilingInfo) X(clWaitForEvents)            \
  X(clReleaseEvent)

#define URR_OPENCL_EXTENSIONS(X)                                                                   \
  X(clHostMemAllocINTEL) X(clDeviceMemAllocINTEL) X(clSharedMemAllocINTEL)                         \
  X(clMemBlockingFreeINTEL) X(clSetKernelArgMemPointerINTEL) X(clEnqueueMemcpyINTEL)               \
  X(clEnqueueMemFillINTEL) X(clGetKernelSuggestedLocalWorkSizeKHR) X(clMemFreeINTEL)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is also the member's name.
#define URR_OPENCL_MEMBER(name) decltype(&::name) name = nullptr;

struct Api {
  URR_OPENCL_FUNCTIONS(URR_OPENCL_MEMBER)
};

/// One platform's extension functions. Those that it lacks are null.
struct Extensions {
  explicit Extensions(cl_platform_id platform);

  URR_OPENCL_EXTENSIONS(URR_OPENCL_MEMBER)
  cl_int (*clGetDeviceGlobalVariablePointerINTEL)(cl_device_id, cl_program, const char*, size_t*,
                                                  void**) = nullptr;
};

/// The first call opens the ICD loader, or throws.
const Api& cl();

[[noreturn]] void throw_status(cl_int status, const char* what);

inline void check(cl_int status, const char* what) {
  if (status != CL_SUCCESS) [[unlikely]] {
    throw_status(status, what);
  }
}

struct Release {
  void operator()(cl_device_id device) const { cl().clReleaseDevice(device); }
  void operator()(cl_context context) const { cl().clReleaseContext(context); }
  void operator()(cl_command_queue queue) const { cl().clReleaseCommandQueue(queue); }
  void operator()(cl_mem memory) const { cl().clReleaseMemObject(memory); }
  void operator()(cl_sampler sampler) const { cl().clReleaseSampler(sampler); }
  void operator()(cl_program program) const { cl().clReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { cl().clReleaseKernel(kernel); }
  void operator()(cl_event event) const { cl().clReleaseEvent(event); }
};

template <class ClHandle>
using Owned = std::unique_ptr<std::remove_pointer_t<ClHandle>, Release>;

/// Calls a function whose last parameter receives the status, and owns what it returns.
template <class Create, class... Arguments>
auto create(const char* what, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<decltype(function(arguments..., &status))> made(function(arguments..., &status));
  check(status, what);
  return made;
}

/// These call a clGet*Info function with all but its last three arguments.
template <class T, class Query, class... Arguments>
T query(Query function, Arguments... arguments) {
  T value{};
  check(function(arguments..., sizeof value, &value, nullptr), "a query");
  return value;
}

/// Empty if the driver does not know the property.
template <class T, class Query, class... Arguments>
std::vector<T> query_list(Query function, Arguments... arguments) {
  std::size_t size = 0;
  if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS || size == 0) return {};
  std::vector<T> values(size / sizeof(T));
  check(function(arguments..., size, values.data(), nullptr), "a query");
  return values;
}

template <class Query, class... Arguments>
std::string query_text(Query function, Arguments... arguments) {
  const std::vector<char> text = query_list<char>(function, arguments...);
  return {text.begin(), std::ranges::find(text, '\0')};
}

}  // namespace urr::adapters::opencl
