# Run by tests/translate/gpu.py.

if(NOT URR_ICPX)
  urr_leave_out("the translator's benchmark" "icpx was not found")
  return()
endif()

# Only linking turns group_local_memory into variables, so the SPIR-V is taken from a program.
urr_add_sycl_program(translate_kernels SOURCES kernels.cpp)

add_executable(translate_benchmark benchmark.cpp)
target_link_libraries(translate_benchmark PRIVATE urr_translate_cuda_driver)
urr_self_contained(translate_benchmark)
set_target_properties(translate_benchmark PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
