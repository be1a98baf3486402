# urr check and urr diff: on made-up traces, and on recordings with the end-to-end harness.

include(SpirvModules)
if(NOT URR_CAN_MAKE_SPIRV)
  urr_leave_out("the tests of check and diff" "clang-19 or llvm-spirv-19 was not found")
  return()
endif()

add_library(urr_author STATIC author.cpp)
urr_add_spirv_modules(urr_author kernels.cl)
target_link_libraries(urr_author PUBLIC urr_trace)
urr_use_precompiled_headers(urr_author)

urr_add_tests(check SOURCES made_up_test.cpp LIBRARIES urr_analysis urr_author)
if(TARGET end_to_end_tests)
  target_sources(end_to_end_tests PRIVATE recorded_test.cpp)
endif()
