find_package(Catch2 3 QUIET)
if(NOT Catch2_FOUND)
  urr_leave_out("the tests" "Catch2 3 was not found")
  return()
endif()
include(Catch)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

# urr_add_tests(NAME SOURCES file... [LIBRARIES target...])
# Builds a Catch2 program. CTest lists its cases as "NAME: behaviour".
function(urr_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  # Optimising Catch2's macros takes longer than the tests would gain.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE Catch2::Catch2WithMain ${arg_LIBRARIES})
  catch_discover_tests(${name}_tests TEST_PREFIX "${name}: " DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(programs)
add_subdirectory(spirv)
add_subdirectory(adapters)
add_subdirectory(translate)
add_subdirectory(faults)
add_subdirectory(end_to_end)
add_subdirectory(units)
