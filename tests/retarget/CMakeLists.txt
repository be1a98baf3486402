# Replay through urr's own adapters, retarget and export. They share the end-to-end harness.

if(NOT TARGET end_to_end_tests OR NOT TARGET urr-translate OR NOT TARGET ur_adapter_urr_cuda)
  urr_leave_out("the tests of retargeting" "they need the translator and both adapters")
  return()
endif()

target_sources(end_to_end_tests PRIVATE adapters_test.cpp retarget_test.cpp)
add_library(crashing_driver MODULE crashing_driver.cpp)
add_dependencies(end_to_end_tests urr-translate crashing_driver)
