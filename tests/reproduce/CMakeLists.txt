# Selecting calls, extract, and export to C++ and NumPy. They share the end-to-end harness.

if(NOT TARGET end_to_end_tests)
  urr_leave_out("the tests of reproducers" "they need the end-to-end tests")
  return()
endif()

add_executable(odd_text odd_text.cpp)
target_link_libraries(odd_text PRIVATE urr_bare)

target_sources(end_to_end_tests PRIVATE export_test.cpp extract_test.cpp)
file(CONFIGURE OUTPUT "${URR_GENERATED_DIR}/tests/reproduce/tools.hpp" CONTENT [[
#define URR_CMAKE "@CMAKE_COMMAND@"
#define URR_CXX "@CMAKE_CXX_COMPILER@"
#define URR_PYTHON "@Python3_EXECUTABLE@"
]] @ONLY)
add_dependencies(end_to_end_tests odd_text)
