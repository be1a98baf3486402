# A project that knows urr only by its installed package.
cmake_minimum_required(VERSION 3.16)
project(list_trace LANGUAGES CXX)

find_package(urr 0.1 REQUIRED)
add_executable(list_trace list_trace.cpp)
target_compile_options(list_trace PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(list_trace PRIVATE urr::reader)
