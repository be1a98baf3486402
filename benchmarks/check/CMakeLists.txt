if(NOT TARGET urr_author)
  urr_leave_out("the benchmark of check" "it needs the tests of check")
  return()
endif()

add_executable(check_benchmark benchmark.cpp)
target_link_libraries(check_benchmark PRIVATE urr_analysis urr_author)
set_target_properties(check_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
