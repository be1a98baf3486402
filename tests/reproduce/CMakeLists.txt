# Selecting calls, extract, and export to C++ and NumPy. They share the end-to-end harness.

if(NOT TARGET end_to_end_tests)
  urr_leave_out("the tests of reproducers" "they need the end-to-end tests")
  return()
endif()

target_sources(end_to_end_tests PRIVATE selection_test.cpp)
