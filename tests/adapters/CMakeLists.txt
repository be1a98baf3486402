include(SpirvModules)
if(NOT TARGET ur_adapter_urr_opencl OR NOT URR_CAN_MAKE_SPIRV OR NOT URR_ICPX)
  urr_leave_out("the adapters' tests" "they need the OpenCL adapter, clang, llvm-spirv and icpx")
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(libraries "${PROJECT_BINARY_DIR}/lib/urr")
get_property(backends GLOBAL PROPERTY URR_BACKENDS)
list(TRANSFORM backends PREPEND ur_adapter_urr_ OUTPUT_VARIABLE adapters)
# The names that ./run takes. One that stands for a GPU is skipped where there is none.
list(TRANSFORM backends REPLACE "^opencl$" "intel;intel-svm;pocl;pocl-svm")

urr_add_tests(adapter_loading SOURCES loading_test.cpp LIBRARIES ur::headers ${CMAKE_DL_LIBS})
target_compile_definitions(adapter_loading_tests PRIVATE URR_RUNTIME_DIR="${URR_RUNTIME_DIR}"
                                                         URR_LIBRARY_DIR="${libraries}")
add_dependencies(adapter_loading_tests ${adapters})

add_custom_command(
  OUTPUT sycl_kernels.spv
  COMMAND ${URR_ICPX_COMMAND} -fsycl -std=c++20 -O2 -fsycl-device-only -fsycl-device-obj=spirv
          "${CMAKE_CURRENT_SOURCE_DIR}/sycl_kernels.cpp" -o sycl_kernels.spv
  DEPENDS sycl_kernels.cpp
  COMMENT "Compiling sycl_kernels.cpp to SPIR-V"
  VERBATIM)

# The contract suite is one CTest test per backend, so that its cases can share built programs.
add_executable(adapter_contract_tests fixture.cpp memory_test.cpp programs_test.cpp queues_test.cpp
                                      sycl_kernels.spv)
urr_add_spirv_modules(adapter_contract_tests kernels.cl images.cl caller.cl callee.cl)
target_compile_options(adapter_contract_tests PRIVATE -O0)
target_link_libraries(adapter_contract_tests PRIVATE Catch2::Catch2WithMain ur::headers
                                                     Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(adapter_contract_tests ${adapters})

find_program(URR_FATBINARY fatbinary)
if(TARGET ur_adapter_urr_cuda AND URR_FATBINARY)
  configure_file(foreign.ptx foreign.ptx COPYONLY)
  add_custom_command(
    OUTPUT foreign.fatbin
    COMMAND "${URR_FATBINARY}" --64 --create=foreign.fatbin --image3=kind=ptx,sm=75,file=foreign.ptx
    DEPENDS foreign.ptx
    VERBATIM)
  target_sources(adapter_contract_tests PRIVATE foreign.fatbin)
endif()

function(add_backend_test name backend)
  add_test(NAME "${name}" COMMAND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run" ${backend}
                                  "${PROJECT_BINARY_DIR}/lib/urr" ${ARGN})
  set_tests_properties("${name}" PROPERTIES SKIP_RETURN_CODE 4)
endfunction()

foreach(backend IN LISTS backends)
  add_backend_test("adapters: ${backend} keeps UR's contract" ${backend}
                   $<TARGET_FILE:adapter_contract_tests>)
endforeach()

# Unmodified programs, on the OpenCL adapter under the stock loader.
foreach(sample bare_ur pipeline reduction stencil)
  foreach(backend intel pocl)
    add_backend_test("adapters: the sample ${sample} is right on ${backend}" ${backend}
                     "${PROJECT_BINARY_DIR}/samples/${sample}")
  endforeach()
endforeach()
set(programs sycl_cases device_global_cases ur_cases)
if(TARGET sycl_aot_cases)
  list(APPEND programs aot_cases)
endif()
foreach(program IN LISTS programs)
  add_backend_test("adapters: ${program} are right on intel" intel
                   "${CMAKE_CURRENT_SOURCE_DIR}/run_cases"
                   "${PROJECT_BINARY_DIR}/tests/programs/${program}")
endforeach()
