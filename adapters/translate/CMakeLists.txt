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

# Only translating for AMD needs these two. Without them it asks for them when it is run.
find_program(URR_LLD NAMES ld.lld-19 ld.lld PATHS /opt/rocm/llvm/bin)
find_file(URR_OCML ocml.bc HINTS ${CMAKE_PREFIX_PATH} ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES lib/amdgcn/bitcode amdgcn/bitcode)

# urr-translate finds its tools under lib/urr/translator, so that it holds no path of this machine.
set(tools "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/translator")
file(MAKE_DIRECTORY "${tools}/bin" "${tools}/share")
file(CREATE_LINK "${URR_LLVM_SPIRV}" "${tools}/bin/llvm-spirv-19" SYMBOLIC)
file(CREATE_LINK "${URR_LIBDEVICE}" "${tools}/share/libdevice.10.bc" SYMBOLIC)
if(URR_LLD AND URR_OCML)
  cmake_path(REPLACE_FILENAME URR_OCML ockl.bc OUTPUT_VARIABLE ockl)
  file(CREATE_LINK "${URR_LLD}" "${tools}/bin/ld.lld" SYMBOLIC)
  file(CREATE_LINK "${URR_OCML}" "${tools}/share/ocml.bc" SYMBOLIC)
  file(CREATE_LINK "${ockl}" "${tools}/share/ockl.bc" SYMBOLIC)
else()
  urr_leave_out("translating for AMD GPUs" "ld.lld or ROCm's ocml.bc was not found")
endif()

# add_target(NAME OPTIONS clang-option...)
# Compiles library/NAME.cu, and builds the bitcode into compiler/NAME_target.cpp. The library stays
# unoptimised here: the translator optimises the little that a module uses.
function(add_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OPTIONS")
  set(bitcode "${CMAKE_CURRENT_BINARY_DIR}/${name}_builtins.bc")
  # The bitcode keeps its source's name, which therefore must not be absolute.
  file(RELATIVE_PATH source "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/library/${name}.cu")
  add_custom_command(
    OUTPUT "${bitcode}"
    COMMAND "${URR_CLANG}" -x c++ -std=c++20 ${arg_OPTIONS} -ffreestanding -nostdinc -fno-exceptions
            -fconvergent-functions -ffp-contract=off -fno-strict-aliasing -O2
            -Xclang -disable-llvm-passes -Wall -Wextra -Werror "-I${PROJECT_SOURCE_DIR}"
            -MD -MF "${bitcode}.d" -emit-llvm -c "${source}" -o "${bitcode}"
    DEPENDS library/${name}.cu
    DEPFILE "${bitcode}.d"
    COMMENT "Compiling the builtin library for ${name}"
    VERBATIM)
  string(TOUPPER "URR_${name}_BUILTINS" macro)
  target_sources(urr-translate PRIVATE compiler/${name}_target.cpp)
  set_source_files_properties(compiler/${name}_target.cpp PROPERTIES
    COMPILE_DEFINITIONS "${macro}=\"${bitcode}\"" OBJECT_DEPENDS "${bitcode}")
endfunction()

add_executable(urr-translate
  compiler/builtins.cpp compiler/compile.cpp compiler/convergence.cpp compiler/entry.cpp
  compiler/flatten.cpp compiler/instructions.cpp compiler/main.cpp compiler/printf.cpp
  compiler/source.cpp compiler/target.cpp)
target_include_directories(urr-translate SYSTEM PRIVATE "${URR_LLVM_INCLUDE_DIR}"
                                                        "${URR_LLVM_C_INCLUDE_DIR}")
target_link_libraries(urr-translate PRIVATE urr_translate_client CLI11::CLI11 "${URR_LLVM_LIBRARY}")
# Nearly all its time is spent inside LLVM's library, so optimising it would only slow the build.
target_compile_options(urr-translate PRIVATE -O0)
add_target(cuda
  OPTIONS --target=nvptx64-nvidia-cuda -march=sm_70 -Xclang -target-feature -Xclang +ptx70)
add_target(hip
  OPTIONS --target=amdgcn-amd-amdhsa -mcpu=gfx900 -mcode-object-version=4 -nogpulib -fno-math-errno)
