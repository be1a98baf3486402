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

# Under ASan, dlopen is called from libasan, whose own RPATH would choose the oneAPI runtime that lies
# beside it. A test that wants another puts this copy first in its path.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libasan.so
                  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH "${asan}" asan)
  cmake_path(REPLACE_FILENAME asan "libasan.so.*")
  file(GLOB asan "${asan}")
  file(COPY ${asan} DESTINATION "${PROJECT_BINARY_DIR}/asan" FOLLOW_SYMLINK_CHAIN)
endif()
