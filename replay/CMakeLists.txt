add_library(
  urr_replay STATIC
  address_map.cpp
  backend.cpp
  board.cpp
  buffers.cpp
  commands.cpp
  comparison.cpp
  context.cpp
  device_choice.cpp
  device_code.cpp
  executor.cpp
  graphs.cpp
  host_usm.cpp
  inputs.cpp
  kept_addresses.cpp
  kernels.cpp
  objects.cpp
  programs.cpp
  queues.cpp
  replay.cpp
  retarget.cpp
  selector.cpp
  staging.cpp
  transfers.cpp
  usm.cpp)
target_link_libraries(urr_replay PUBLIC urr_trace urr_runtime urr_spirv urr_translate_client)
# The runtime to fall back on where the caller's environment names none.
set_source_files_properties(backend.cpp PROPERTIES COMPILE_DEFINITIONS
                                                   URR_RUNTIME_DIR="${URR_RUNTIME_DIR}")
urr_use_precompiled_headers(urr_replay)
