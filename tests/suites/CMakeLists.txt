# These are in Python for its XML parser, and because the example is.

if(NOT TARGET end_to_end_tests)
  return()
endif()
add_test(NAME "suites: many traces, known failures and JUnit XML"
         COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/suites_test.py")
add_test(NAME "example: Python reads a trace through the schema alone"
         COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/example_test.py")
set_tests_properties(
  "suites: many traces, known failures and JUnit XML"
  "example: Python reads a trace through the schema alone"
  PROPERTIES ENVIRONMENT "URR_BUILD_DIR=${PROJECT_BINARY_DIR};URR_FLATC=${URR_FLATC}"
             SKIP_RETURN_CODE 77 COST 20)
