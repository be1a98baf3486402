# Tests of single parts, which need no device.

urr_add_tests(unit SOURCES chunk_hash_test.cpp fast_paths_test.cpp numbers_test.cpp
                           reading_test.cpp support_test.cpp
                           trace_test.cpp "${PROJECT_SOURCE_DIR}/capture/layer/call_clock.cpp"
              LIBRARIES urr_loose_trace urr_replay urr_transport)

foreach(setting off all)
  set(name "unit: the same results with URR_FAST_PATHS=${setting}")
  add_test(NAME "${name}" COMMAND unit_tests --filenames-as-tags "[#fast_paths_test],[#trace_test]")
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT URR_FAST_PATHS=${setting})
endforeach()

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

# ThreadSanitizer does not go with AddressSanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  add_executable(ring_threads ring_threads.cpp "${PROJECT_SOURCE_DIR}/capture/ring.cpp")
  target_compile_options(ring_threads PRIVATE -O1 -g1 -fsanitize=thread)
  target_link_libraries(ring_threads PRIVATE urr_support)
  target_link_options(ring_threads PRIVATE -fsanitize=thread LINKER:--wrap=mmap,--wrap=munmap)
  set(clean "unit: the ring has no data race with many threads")
  set(planted "unit: a race between the ring's writers is seen")
  add_test(NAME "${clean}" COMMAND ring_threads)
  add_test(NAME "${planted}" COMMAND ring_threads without-the-lock)
  # It cannot start where the kernel spreads addresses too widely.
  set_tests_properties("${clean}" "${planted}" PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1
                       SKIP_REGULAR_EXPRESSION "unexpected memory mapping")
  set_tests_properties("${planted}" PROPERTIES PASS_REGULAR_EXPRESSION "data race")
endif()
