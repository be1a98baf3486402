# The test presets name this layer in OPENCL_LAYERS. A loader passes over one that is missing.

if(NOT URR_OPENCL_INCLUDE_DIR OR NOT EXISTS "${URR_OPENCL_INCLUDE_DIR}/CL/cl_layer.h")
  urr_leave_out("the tests' cache of built programs" "CL/cl_layer.h was not found")
  return()
endif()
add_library(program_cache MODULE layer.cpp)
target_include_directories(program_cache SYSTEM PRIVATE "${URR_OPENCL_INCLUDE_DIR}")
target_link_libraries(program_cache PRIVATE urr::xxhash)
urr_self_contained(program_cache)
