add_library(urr_transport STATIC connection.cpp launch_bound.cpp rank.cpp ring.cpp)
target_link_libraries(urr_transport PUBLIC urr_support)

add_library(urr_collector STATIC collector/collector.cpp collector/processes.cpp
            collector/program.cpp collector/recorder.cpp collector/recording.cpp
            collector/trace_files.cpp)
target_link_libraries(urr_collector PUBLIC urr_transport urr_trace)

add_library(
  urr_layer MODULE
  layer/address_fence.cpp
  layer/call_clock.cpp
  layer/commands.cpp
  layer/device_writes.cpp
  layer/devices.cpp
  layer/entry.cpp
  layer/exec.cpp
  layer/gate.cpp
  layer/graph_capture.cpp
  layer/graphs.cpp
  layer/hooks.cpp
  layer/host_task.cpp
  layer/journal.cpp
  layer/kernels.cpp
  layer/ledger.cpp
  layer/margins.cpp
  layer/memory.cpp
  layer/memory_hooks.cpp
  layer/native_buffers.cpp
  layer/outputs.cpp
  layer/preload_entry.cpp
  layer/process.cpp
  layer/queue_hooks.cpp
  layer/recording_window.cpp
  layer/scribe.cpp
  layer/session.cpp
  layer/snapshot.cpp
  layer/sources.cpp
  layer/submission.cpp
  layer/threads.cpp
  layer/xpti_entry.cpp)
# A call passes through many of these files, and its time goes on the jumps between them.
set_target_properties(urr_layer PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
target_link_libraries(urr_layer PRIVATE urr_exports urr_transport urr_trace urr_runtime urr_spirv)
target_compile_definitions(urr_layer PRIVATE URR_VERSION="${PROJECT_VERSION}")
target_compile_options(urr_layer PRIVATE -ftls-model=initial-exec)
# Templates from the C++ library would otherwise stand in for the program's own copies.
target_link_options(urr_layer PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/layer/exports.map"
                    LINKER:--no-undefined LINKER:-z,now)
# XPTI finds the loaded layer by this name, whatever its path holds.
target_link_options(urr_layer PRIVATE LINKER:-soname,liburr_layer.so)
urr_self_contained(urr_layer)
urr_use_precompiled_headers(urr_collector urr_layer)
