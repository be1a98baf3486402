add_library(
  urr_replay STATIC
  address_map.cpp
  assessment.cpp
  backend.cpp
  bench.cpp
  board.cpp
  bounds.cpp
  buffers.cpp
  build_options.cpp
  commands.cpp
  comparison.cpp
  contents.cpp
  context.cpp
  device_choice.cpp
  device_code.cpp
  executor.cpp
  graphs.cpp
  history.cpp
  host_usm.cpp
  inputs.cpp
  kept_addresses.cpp
  kernels.cpp
  launch_call.cpp
  lifetimes.cpp
  nan.cpp
  objects.cpp
  outputs.cpp
  plain_queues.cpp
  programs.cpp
  provenance.cpp
  queues.cpp
  repeats.cpp
  replay.cpp
  result_sink.cpp
  retarget.cpp
  saver.cpp
  selector.cpp
  staging.cpp
  supervisor.cpp
  tolerance.cpp
  transfers.cpp
  usm.cpp)
target_link_libraries(urr_replay PUBLIC urr_analysis urr_runtime urr_translate_client)
# The runtime to fall back on where the caller's environment names none.
set_source_files_properties(backend.cpp PROPERTIES COMPILE_DEFINITIONS
                                                   URR_RUNTIME_DIR="${URR_RUNTIME_DIR}")
urr_use_precompiled_headers(urr_replay)
