cmake_minimum_required(VERSION 3.16)
project(reproducer LANGUAGES CXX)

# Unified Runtime comes with oneAPI's compiler. CMAKE_PREFIX_PATH can name another installation.
find_program(SYCL_COMPILER icpx)
get_filename_component(compiler_folder "${SYCL_COMPILER}" DIRECTORY)
set(prefixes "$ENV{CMPLR_ROOT}" "${compiler_folder}/.." /opt/intel/oneapi/compiler/latest)
find_path(UR_INCLUDE_DIR ur_api.h PATHS ${prefixes}
          PATH_SUFFIXES unified-runtime sycl include/unified-runtime include include/sycl)
find_library(UR_LOADER ur_loader PATHS ${prefixes} PATH_SUFFIXES lib)
if(NOT UR_INCLUDE_DIR OR NOT UR_LOADER)
  message(FATAL_ERROR "ur_api.h or libur_loader.so was not found; source oneAPI's setvars.sh, or "
                      "pass -DCMAKE_PREFIX_PATH=FOLDER")
endif()

file(GLOB parts CONFIGURE_DEPENDS calls_*.cpp)
add_executable(reproducer main.cpp support.cpp ${parts})
target_compile_features(reproducer PRIVATE cxx_std_20)
target_compile_definitions(reproducer PRIVATE "DATA_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}/data\"")
target_include_directories(reproducer SYSTEM PRIVATE "${UR_INCLUDE_DIR}")
target_link_libraries(reproducer PRIVATE "${UR_LOADER}")

enable_testing()
add_test(NAME reproducer COMMAND reproducer)
