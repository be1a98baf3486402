# Cut, damaged and forged traces.

add_library(urr_loose_trace STATIC forgery.cpp loose_trace.cpp)
target_link_libraries(urr_loose_trace PUBLIC urr_trace)
target_compile_definitions(urr_loose_trace
                           PUBLIC URR_KEPT_TRACES="${CMAKE_CURRENT_SOURCE_DIR}/traces")

# Objects, so that the stand-in's functions come before urr_replay's.
add_library(urr_stand_in OBJECT stand_in.cpp touch.cpp)
target_link_libraries(urr_stand_in PUBLIC urr_loose_trace urr_replay)
urr_use_precompiled_headers(urr_loose_trace urr_stand_in)

# Never built: it tells the linter how to read the fuzzers, which are a project of their own.
add_library(urr_fuzz_sources OBJECT EXCLUDE_FROM_ALL ../fuzz/commands_target.cpp ../fuzz/fuzzer.cpp
                                                     ../fuzz/mutator.cpp ../fuzz/targets.cpp)
target_link_libraries(urr_fuzz_sources PRIVATE urr_stand_in)

urr_add_tests(bad_file SOURCES damage_test.cpp forged_test.cpp LIBRARIES urr_stand_in)
if(TARGET end_to_end_tests)
  target_sources(end_to_end_tests PRIVATE commands_test.cpp)
  target_link_libraries(end_to_end_tests PRIVATE urr_loose_trace)
endif()
