# Tests that run the urr program on real SYCL and UR programs, on the real runtime.

if(NOT TARGET ur_cases OR NOT TARGET sycl_sycl_cases)
  urr_leave_out("the end-to-end tests" "their programs cannot be built")
  return()
endif()

urr_add_tests(
  end_to_end
  SOURCES bench_test.cpp cases_test.cpp commands_test.cpp culprit_test.cpp harness.cpp
          background.cpp mishaps_test.cpp processes_test.cpp ranks_test.cpp size_limit_test.cpp
          hashing_test.cpp large_data_test.cpp options_test.cpp recording_test.cpp
          tolerance_test.cpp verdicts_test.cpp watchdog_test.cpp windows_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
target_precompile_headers(end_to_end_tests PRIVATE <catch2/catch_test_macros.hpp>
                          <catch2/generators/catch_generators.hpp>
                          <catch2/matchers/catch_matchers_string.hpp> <filesystem> <fstream> <map>
                          <nlohmann/json.hpp>)
target_compile_definitions(end_to_end_tests PRIVATE URR_BUILD_DIR="${PROJECT_BINARY_DIR}"
                                                    URR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(end_to_end_tests urr urr_faults)

# The tests of verdicts and options again, with their replays on urr's own adapters.
function(urr_repeat_verdict_tests device exclusions)
  set(name "end_to_end: verdicts and options hold on the builtin adapter, on ${device}")
  add_test(NAME "${name}" COMMAND end_to_end_tests --filenames-as-tags
                                  "[#verdicts_test]${exclusions},[#options_test]${exclusions}")
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT URR_TEST_REPLAY_ON=${device} COST 100)
endfunction()
urr_repeat_verdict_tests(opencl "~[system]")
urr_repeat_verdict_tests(pocl "~[system]")

configure_file(list_cases.cmake.in list_cases.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_BINARY_DIR}/list_cases.cmake")
