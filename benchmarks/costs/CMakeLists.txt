if(NOT URR_ICPX OR NOT TARGET ur::loader)
  urr_leave_out("the benchmark of costs" "icpx or the UR loader was not found")
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

urr_add_sycl_program(workloads SOURCES workloads.cpp)

add_executable(calls calls.cpp)
target_link_libraries(calls PRIVATE ur::loader Threads::Threads)

add_executable(floors floors.cpp)
target_link_libraries(floors PRIVATE urr_support)

urr_add_sycl_program(memory_workloads SOURCES memory_workloads.cpp)

add_executable(reading reading.cpp)
target_link_libraries(reading PRIVATE urr_trace)
