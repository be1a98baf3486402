# Self-checking programs for the record and replay tests. cases.hpp says how to run them.

if(NOT TARGET ur::loader)
  urr_leave_out("the test programs" "the UR loader was not found")
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

include(SpirvModules)
if(URR_CAN_MAKE_SPIRV)
  add_library(urr_bare STATIC bare/session.cpp)
  urr_add_spirv_modules(urr_bare bare/words.cl)
  target_link_libraries(urr_bare PUBLIC ur::loader)

  add_executable(ur_cases ur/buffers.cpp ur/command_buffers.cpp ur/main.cpp ur/native.cpp
                          ur/numbers.cpp ur/processes.cpp ur/programs.cpp ur/queries.cpp
                          ur/queues.cpp ur/recorder.cpp ur/usm.cpp ur/windows.cpp)
  urr_add_spirv_modules(ur_cases ur/callee.cl ur/caller.cl ur/churning.cl ur/constants.cl
                        ur/images.cl ur/numbers.cl ur/spinning.cl ur/variable.cl)
  # The cases spend their time in the driver, so optimising them only slows the build.
  target_compile_options(ur_cases PRIVATE -O0)
  target_link_libraries(ur_cases PRIVATE urr_bare Threads::Threads)

  add_executable(random_program random/random_program.cpp)
  target_link_libraries(random_program PRIVATE urr_bare)
else()
  urr_leave_out("the bare UR test programs" "clang-19 or llvm-spirv-19 was not found")
endif()

find_library(URR_OPENCL_LIBRARY OpenCL HINTS "${URR_RUNTIME_DIR}")
if(NOT URR_ICPX OR NOT URR_OPENCL_LIBRARY)
  urr_leave_out("the SYCL test programs" "icpx or the OpenCL library was not found")
  return()
endif()

# With an image for each kernel, a case compiles only the kernels that it launches.
urr_add_sycl_program(sycl_cases
                     SOURCES sycl/copies.cpp sycl/features.cpp sycl/host_writes.cpp sycl/pointers.cpp
                             sycl/reuse.cpp
                     OPTIONS -fsycl-device-code-split=per_kernel LINK_OPTIONS "${URR_OPENCL_LIBRARY}")
# A variable in an image can serve the kernels of that image only.
urr_add_sycl_program(device_global_cases SOURCES sycl/device_globals.cpp)

find_program(URR_OPENCL_AOT opencl-aot)
if(URR_OPENCL_AOT)
  urr_add_sycl_program(aot_cases SOURCES sycl/ahead_of_time.cpp OPTIONS -fsycl-targets=spir64_x86_64)
else()
  urr_leave_out("the ahead-of-time test program" "opencl-aot was not found")
endif()
