cmake_minimum_required(VERSION 3.25)
project(urr VERSION 0.1.0 LANGUAGES CXX)

option(URR_BUILD_TESTS "Build the tests and the benchmarks" ON)
option(URR_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Settings)
include(Dependencies)
include(SyclPrograms)

add_subdirectory(support)
add_subdirectory(schema)
add_subdirectory(spirv)
add_subdirectory(runtime)
add_subdirectory(trace)
add_subdirectory(adapters/translate)
add_subdirectory(samples)

if(URR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
