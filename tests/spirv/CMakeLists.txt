if(NOT URR_ICPX)
  urr_leave_out("the SPIR-V tests" "icpx was not found")
  return()
endif()

set(modules)
foreach(level O0 O2)
  set(module "${CMAKE_CURRENT_BINARY_DIR}/device_code_${level}.spv")
  add_custom_command(
    OUTPUT "${module}"
    COMMAND ${URR_ICPX_COMMAND} -fsycl -std=c++20 -${level} -fsycl-device-only
            -fsycl-device-obj=spirv "${CMAKE_CURRENT_SOURCE_DIR}/device_code.cpp" -o "${module}"
    DEPENDS device_code.cpp
    COMMENT "Compiling device_code.cpp to SPIR-V at -${level}"
    VERBATIM)
  list(APPEND modules "${module}")
endforeach()

urr_add_tests(spirv SOURCES kernels_test.cpp ${modules} LIBRARIES urr_spirv)
target_compile_definitions(spirv_tests PRIVATE URR_MODULE_DIR="${CMAKE_CURRENT_BINARY_DIR}")
