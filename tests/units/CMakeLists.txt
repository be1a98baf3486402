# Tests of single parts, which need no device.

urr_add_tests(unit SOURCES numbers_test.cpp support_test.cpp trace_test.cpp
              LIBRARIES urr_replay urr_transport)

if(TARGET ur::headers)
  target_sources(unit_tests PRIVATE schema_test.cpp)
  target_link_libraries(unit_tests PRIVATE ur::headers)
  target_compile_definitions(unit_tests PRIVATE URR_FLATC="${URR_FLATC}"
                                                URR_SCHEMA_DIR="${URR_GENERATED_DIR}/schema")
endif()

add_test(NAME "unit: the generator" COMMAND Python3::Interpreter -B tests/units/generator_test.py
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(
  "unit: the generator" PROPERTIES ENVIRONMENT
  "PYTHONPATH=${PROJECT_SOURCE_DIR};UR_HEADER=${URR_UR_INCLUDE_DIR}/ur_api.h;UR_LOADER=${URR_UR_LOADER}")
