# Finds what several parts need. A part with a dependency of its own looks for it in its folder.

find_package(Threads REQUIRED)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
find_package(fmt REQUIRED)
# Header-only, as the layer may need no library but libc. support/text.cpp holds the code.
add_library(urr_fmt INTERFACE)
target_include_directories(urr_fmt SYSTEM INTERFACE
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(FlatBuffers CONFIG REQUIRED NAMES flatbuffers FlatBuffers Flatbuffers)
find_program(URR_FLATC flatc REQUIRED)

find_path(URR_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(URR_ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
add_library(urr::zstd INTERFACE IMPORTED)
target_include_directories(urr::zstd INTERFACE "${URR_ZSTD_INCLUDE_DIR}")
target_link_libraries(urr::zstd INTERFACE "${URR_ZSTD_LIBRARY}")

find_path(URR_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(urr::xxhash INTERFACE IMPORTED)
target_include_directories(urr::xxhash INTERFACE "${URR_XXHASH_INCLUDE_DIR}")

# Recording and replay need no oneAPI at build time. Programs on the bare UR API do.
find_path(URR_UR_INCLUDE_DIR ur_api.h PATH_SUFFIXES sycl)
find_library(URR_UR_LOADER ur_loader)
if(URR_UR_INCLUDE_DIR AND URR_UR_LOADER)
  get_filename_component(URR_RUNTIME_DIR "${URR_UR_LOADER}" DIRECTORY)
  add_library(ur::headers INTERFACE IMPORTED)
  target_include_directories(ur::headers INTERFACE "${URR_UR_INCLUDE_DIR}")
  add_library(ur::loader INTERFACE IMPORTED)
  target_link_libraries(ur::loader INTERFACE ur::headers "${URR_UR_LOADER}")
endif()

find_program(URR_ICPX icpx)

# Parsing these headers is most of the time that a source takes, so they are parsed once.
file(CONFIGURE OUTPUT "${URR_GENERATED_DIR}/empty.cpp" CONTENT "")
add_library(urr_precompiled OBJECT "${URR_GENERATED_DIR}/empty.cpp")
target_link_libraries(urr_precompiled PRIVATE urr_fmt flatbuffers::flatbuffers)
target_precompile_headers(
  urr_precompiled PRIVATE <algorithm> <array> <atomic> <chrono> <deque> <functional> <list> <map>
  <memory> <memory_resource> <mutex> <optional> <span> <string> <thread> <unordered_map>
  <unordered_set> <vector> <flatbuffers/flatbuffers.h> <fmt/base.h>)
function(urr_use_precompiled_headers)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM urr_precompiled)
  endforeach()
endfunction()
