add_library(
  urr_commands STATIC
  bench.cpp
  check.cpp
  commands.cpp
  devices.cpp
  diff.cpp
  doctor.cpp
  dump.cpp
  expectations.cpp
  export.cpp
  export_perfetto.cpp
  export_selection.cpp
  extract.cpp
  info.cpp
  junit.cpp
  probe.cpp
  record.cpp
  replay.cpp
  replay_json.cpp
  replay_options.cpp
  replay_text.cpp
  reproducers.cpp
  retarget.cpp
  staged_files.cpp
  suite.cpp
  suite_trace.cpp
  view.cpp)
target_link_libraries(urr_commands PUBLIC urr_analysis urr_collector urr_replay urr_reproduce
                                          urr_timeline)
urr_use_precompiled_headers(urr_commands)

add_library(urr_parser OBJECT parser.cpp)
target_link_libraries(urr_parser PUBLIC urr_commands PRIVATE CLI11::CLI11)
target_compile_definitions(urr_parser PRIVATE URR_VERSION="${PROJECT_VERSION}")
# Parsing arguments needs no speed, and CLI11 is slow to optimise.
target_compile_options(urr_parser PRIVATE -O0)

add_executable(urr main.cpp)
target_link_libraries(urr PRIVATE urr_parser)
if(URR_RUNTIME_DIR)
  # The runtime to fall back on where the caller's environment names none. An install forgets it.
  target_link_options(urr PRIVATE "LINKER:-rpath,${URR_RUNTIME_DIR}")
endif()
urr_self_contained(urr)
add_dependencies(urr urr_layer)
