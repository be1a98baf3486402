if(NOT TARGET urr_bare)
  urr_leave_out("the GPU benchmark" "it needs the bare UR test programs")
  return()
endif()

add_executable(gpu_workloads workloads.cpp)
target_link_libraries(gpu_workloads PRIVATE urr_bare urr::zstd Threads::Threads)
set_target_properties(gpu_workloads PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
