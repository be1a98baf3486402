if(NOT TARGET ur_adapter_urr_hip OR NOT TARGET adapter_contract_tests OR NOT URR_LLD)
  urr_leave_out("the HIP adapter's tests" "they need that adapter, the contract suite and ld.lld")
  return()
endif()

# Beside the contract suite, which reads them too.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/adapters")
set(binaries "")
foreach(processor gfx90a gfx942 gfx1100)
  set(binary "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/foreign.${processor}.hsaco")
  add_custom_command(
    OUTPUT "${binary}"
    COMMAND "${URR_OPENCL_CLANG}" -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=${processor} -O1
            -mcode-object-version=4 -nogpulib -fvisibility=protected "--ld-path=${URR_LLD}"
            "${CMAKE_CURRENT_SOURCE_DIR}/foreign.cl" -o "${binary}"
    DEPENDS foreign.cl
    COMMENT "Compiling foreign.cl for ${processor}"
    VERBATIM)
  list(APPEND binaries "${binary}")
endforeach()
add_custom_target(hip_binaries DEPENDS ${binaries})

target_sources(adapter_contract_tests PRIVATE contract_test.cpp)
add_dependencies(adapter_contract_tests hip_binaries)

urr_add_tests(hip SOURCES hip_test.cpp LIBRARIES urr_code_object ur::headers ${CMAKE_DL_LIBS})
target_compile_definitions(
  hip_tests PRIVATE URR_HIP_ADAPTER="$<TARGET_FILE:ur_adapter_urr_hip>"
                    URR_FOREIGN="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/foreign.")
add_dependencies(hip_tests hip_binaries ur_adapter_urr_hip)

# The stand-in for ROCm on an NVIDIA GPU, laid out as ROCM_PATH would name it.
if(TARGET urr_translate_cuda_driver)
  add_library(hip_over_cuda MODULE over_cuda.cpp)
  target_link_libraries(hip_over_cuda PRIVATE urr_translate_cuda_driver urr_hip_headers
                                              urr_code_object)
  set_target_properties(
    hip_over_cuda PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.6
                             LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/over_cuda/lib")
  add_executable(twin_translator twin_translator.cpp)
  target_link_libraries(twin_translator PRIVATE urr_translate_client)
  set_target_properties(twin_translator PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   "${CMAKE_CURRENT_BINARY_DIR}/over_cuda")
  foreach(target hip_over_cuda twin_translator)
    target_compile_options(${target} PRIVATE -O0)
    urr_self_contained(${target})
  endforeach()
endif()
