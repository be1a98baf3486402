# What an adapter or a command needs to ask for a translation and to launch its kernels.
add_library(urr_translate_client STATIC bundle.cpp client.cpp launch.cpp process.cpp
                                        targets.cpp)
target_link_libraries(urr_translate_client PRIVATE urr::xxhash ${CMAKE_DL_LIBS})

# LLVM's own CMake package would also ask for a C compiler and for the libraries that LLVM uses.
find_program(URR_LLVM_SPIRV llvm-spirv-19)
find_program(URR_CLANG clang-19)
find_library(URR_LLVM_LIBRARY LLVM-19)
find_path(URR_LLVM_INCLUDE_DIR llvm/IR/Module.h PATH_SUFFIXES llvm-19)
find_path(URR_LLVM_C_INCLUDE_DIR llvm-c/Core.h PATH_SUFFIXES llvm-c-19)
find_file(URR_LIBDEVICE libdevice.10.bc HINTS ${CMAKE_PREFIX_PATH} ENV CUDA_HOME
          PATHS /usr/local/cuda PATH_SUFFIXES nvvm/libdevice)
foreach(need URR_LLVM_SPIRV URR_CLANG URR_LLVM_LIBRARY URR_LLVM_INCLUDE_DIR URR_LLVM_C_INCLUDE_DIR
             URR_LIBDEVICE)
  if(NOT ${need})
    urr_leave_out("urr-translate" "${need} was not found")
    return()
  endif()
endforeach()

# The library stays unoptimised here: the translator optimises the little that a module uses.
set(cuda_builtins "${CMAKE_CURRENT_BINARY_DIR}/cuda_builtins.bc")
add_custom_command(
  OUTPUT "${cuda_builtins}"
  COMMAND "${URR_CLANG}" -x c++ -std=c++20 --target=nvptx64-nvidia-cuda -march=sm_70
          -Xclang -target-feature -Xclang +ptx70 -ffreestanding -nostdinc -fno-exceptions
          -fconvergent-functions -ffp-contract=off -fno-strict-aliasing -O2
          -Xclang -disable-llvm-passes -Wall -Wextra -Werror "-I${PROJECT_SOURCE_DIR}"
          -MD -MF "${cuda_builtins}.d" -emit-llvm -c "${CMAKE_CURRENT_SOURCE_DIR}/library/cuda.cu"
          -o "${cuda_builtins}"
  DEPENDS library/cuda.cu
  DEPFILE "${cuda_builtins}.d"
  COMMENT "Compiling the builtin library for CUDA"
  VERBATIM)

add_executable(urr-translate
  compiler/builtins.cpp compiler/compile.cpp compiler/convergence.cpp compiler/cuda_target.cpp
  compiler/entry.cpp compiler/flatten.cpp compiler/instructions.cpp compiler/main.cpp
  compiler/printf.cpp compiler/source.cpp)
target_include_directories(urr-translate SYSTEM PRIVATE "${URR_LLVM_INCLUDE_DIR}"
                                                        "${URR_LLVM_C_INCLUDE_DIR}")
target_link_libraries(urr-translate PRIVATE urr_translate_client CLI11::CLI11 "${URR_LLVM_LIBRARY}")
# Nearly all its time is spent inside LLVM's library, so optimising it would only slow the build.
target_compile_options(urr-translate PRIVATE -O0)
set_source_files_properties(compiler/source.cpp PROPERTIES
  COMPILE_DEFINITIONS "URR_LLVM_SPIRV=\"${URR_LLVM_SPIRV}\"")
set_source_files_properties(compiler/cuda_target.cpp PROPERTIES
  COMPILE_DEFINITIONS "URR_CUDA_BUILTINS=\"${cuda_builtins}\";URR_LIBDEVICE=\"${URR_LIBDEVICE}\""
  OBJECT_DEPENDS "${cuda_builtins}")
