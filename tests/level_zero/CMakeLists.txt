# A stand-in driver, so that the Level Zero adapter runs under the real loader with no GPU.

find_library(URR_LEVEL_ZERO_LOADER libze_loader.so.1)
if(NOT TARGET ur_adapter_urr_level_zero OR NOT TARGET adapter_contract_tests
   OR NOT URR_OPENCL_LIBRARY OR NOT URR_LEVEL_ZERO_LOADER)
  urr_leave_out("the Level Zero tests" "they need its adapter and loader, and the adapters' tests")
  return()
endif()

add_library(ze_stand_in MODULE commands.cpp devices.cpp modules.cpp)
set_target_properties(ze_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(ze_stand_in SYSTEM PRIVATE "${URR_LEVEL_ZERO_INCLUDE_DIR}"
                                                      "${URR_OPENCL_INCLUDE_DIR}")
target_compile_options(ze_stand_in PRIVATE -O0)
target_link_libraries(ze_stand_in PRIVATE "${URR_OPENCL_LIBRARY}")
target_link_options(ze_stand_in PRIVATE LINKER:-z,nodelete)

# These cases are hidden from the contract suite, and share its fixture.
target_sources(adapter_contract_tests PRIVATE adapter_test.cpp misuse_test.cpp)
target_include_directories(adapter_contract_tests SYSTEM PRIVATE "${URR_LEVEL_ZERO_INCLUDE_DIR}")
add_dependencies(adapter_contract_tests ze_stand_in)

function(add_stand_in_test name)
  add_backend_test("level_zero: ${name}" level_zero-stand-in env URR_ADAPTER_LOG=1 ${ARGN})
  # A clean-up that the validation layer refuses has no caller to fail. The layer also refuses the
  # log of a failed build, which it has not noted, so logs are tested without it.
  set_tests_properties("level_zero: ${name}" PROPERTIES FAIL_REGULAR_EXPRESSION
                       "(Context|List|Pool|Event|Module|Kernel)Destroy failed|MemFree failed")
endfunction()

set(suite $<TARGET_FILE:adapter_contract_tests>)
add_stand_in_test("the adapter keeps UR's contract on the stand-in" ${suite})
add_stand_in_test("limits hold, and misuses are caught" ${suite} "[usual]")
add_stand_in_test("without the validation layer, flags pass and logs arrive"
                  ZE_ENABLE_VALIDATION_LAYER=0 ${suite} "[unvalidated]")
add_stand_in_test("an old driver does what it can" URR_TEST_LEVEL_ZERO=old ${suite}
                  "[old],profiling times*")
foreach(sample bare_ur pipeline reduction stencil)
  add_stand_in_test("the sample ${sample} is right" "${PROJECT_BINARY_DIR}/samples/${sample}")
endforeach()

if(TARGET end_to_end_tests)
  target_sources(end_to_end_tests PRIVATE replay_test.cpp)
  add_dependencies(end_to_end_tests ze_stand_in)
  urr_repeat_verdict_tests(level_zero "~[system]~[images]")
endif()
