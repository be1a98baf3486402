# Other oneAPI releases, and real clients on them. scripts/test installs the oldest and the newest.

if(NOT TARGET end_to_end_tests)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(image_adapter STATIC image_adapter.cpp)
# It is linked into SYCL programs, which have no sanitizer's runtime.
target_compile_options(image_adapter PRIVATE -fno-sanitize=all)
set_target_properties(image_adapter PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(later_api later_api.cpp)
include(SpirvModules)
urr_add_spirv_modules(later_api ../programs/bare/words.cl)
target_link_libraries(later_api PRIVATE urr_runtime)
urr_self_contained(later_api)

target_sources(end_to_end_tests PRIVATE clients_test.cpp entries_test.cpp releases_test.cpp)
add_dependencies(end_to_end_tests image_adapter later_api)
