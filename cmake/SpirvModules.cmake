# Compiles OpenCL C to SPIR-V or PTX at build time, for code on the bare UR API.

# Run as a script, this file writes the bytes of INPUT to OUTPUT as a list of numbers.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${INPUT}" digits HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${digits}")
  file(WRITE "${OUTPUT}" "${bytes}\n")
  return()
endif()

find_program(URR_OPENCL_CLANG clang-19)
find_program(URR_LLVM_SPIRV llvm-spirv-19)
if(URR_OPENCL_CLANG AND URR_LLVM_SPIRV)
  set(URR_CAN_MAKE_SPIRV TRUE)
else()
  set(URR_CAN_MAKE_SPIRV FALSE)
endif()

# urr_add_spirv_modules(TARGET file.cl...)
# Makes NAME.spv from each NAME.cl, in the current binary folder. The target's sources can embed
# it by including "NAME.spv.inc" inside the braces of an array of unsigned char.
function(urr_add_spirv_modules target)
  foreach(source IN LISTS ARGN)
    get_filename_component(path "${source}" ABSOLUTE)
    get_filename_component(name "${source}" NAME_WE)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
    add_custom_command(
      OUTPUT "${stem}.spv" "${stem}.spv.inc"
      BYPRODUCTS "${stem}.bc"
      COMMAND "${URR_OPENCL_CLANG}" -cl-std=CL2.0 --target=spir64 -O2 -Wall -c -emit-llvm "${path}"
              -o "${stem}.bc"
      COMMAND "${URR_LLVM_SPIRV}" "${stem}.bc" -o "${stem}.spv"
      COMMAND "${CMAKE_COMMAND}" "-DINPUT=${stem}.spv" "-DOUTPUT=${stem}.spv.inc" -P
              "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
      DEPENDS "${path}"
      COMMENT "Compiling OpenCL C source ${source}"
      VERBATIM)
    target_sources(${target} PRIVATE "${stem}.spv.inc")
  endforeach()
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

# urr_add_ptx_module(TARGET file.cl)
# Likewise makes "NAME.ptx.inc", for NVIDIA's GPUs from sm_50 on. The source must call none of
# OpenCL's builtins where __NVPTX__ is defined.
function(urr_add_ptx_module target source)
  get_filename_component(path "${source}" ABSOLUTE)
  get_filename_component(name "${source}" NAME_WE)
  set(ptx "${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx")
  add_custom_command(
    OUTPUT "${ptx}" "${ptx}.inc"
    COMMAND "${URR_OPENCL_CLANG}" -cl-std=CL1.2 --target=nvptx64-nvidia-cuda -march=sm_50 -nogpulib
            --cuda-feature=+ptx70 -O2 -Wall -S "${path}" -o "${ptx}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${ptx}" "-DOUTPUT=${ptx}.inc" -P
            "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS "${path}"
    COMMENT "Compiling OpenCL C source ${source} to PTX"
    VERBATIM)
  target_sources(${target} PRIVATE "${ptx}.inc")
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
