# Compiler settings and output folders that every part shares.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "urr builds on x86-64 Linux only: it relies on that calling convention")
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# urr finds its libraries at ../lib/urr from its own file.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/urr")
set(URR_GENERATED_DIR "${PROJECT_BINARY_DIR}/generated")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections
                    -fdata-sections $<$<BOOL:${URR_WARNINGS_AS_ERRORS}>:-Werror>)
# RUNPATH, unlike RPATH, lets the caller's LD_LIBRARY_PATH choose the oneAPI runtime.
add_link_options(LINKER:--enable-new-dtags LINKER:--gc-sections LINKER:--as-needed)

# Headers are included by their path from the root, as "trace/reader.hpp".
include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${URR_GENERATED_DIR}")

# Makes a target need libc alone, so that it loads into any program and runs on any machine.
function(urr_self_contained target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endfunction()

# CI reads this file, and fails if a part is missing.
set(URR_LEFT_OUT "${PROJECT_BINARY_DIR}/left-out.txt")
file(WRITE "${URR_LEFT_OUT}" "")
function(urr_leave_out part reason)
  file(APPEND "${URR_LEFT_OUT}" "${part}: ${reason}\n")
  message(STATUS "urr: leaving out ${part}: ${reason}")
endfunction()
