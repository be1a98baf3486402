# Programs for check.py, which runs on a machine with a GPU.

if(NOT TARGET urr_bare)
  urr_leave_out("the GPU check's program" "it needs the bare UR test programs")
  return()
endif()

add_executable(gpu_program program.cpp)
urr_add_spirv_modules(gpu_program "${PROJECT_SOURCE_DIR}/benchmarks/adapters/empty.cl")
target_compile_options(gpu_program PRIVATE -O0)
target_link_libraries(gpu_program PRIVATE urr_bare)

# The end-to-end tests run this one too.
add_executable(patches patches.cpp)
urr_add_spirv_modules(patches patches.cl)
target_compile_options(patches PRIVATE -O0)
target_link_libraries(patches PRIVATE urr_bare)
