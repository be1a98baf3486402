add_library(
  urr_commands STATIC
  bench.cpp
  check.cpp
  devices.cpp
  diff.cpp
  dump.cpp
  export.cpp
  export_perfetto.cpp
  export_selection.cpp
  extract.cpp
  info.cpp
  record.cpp
  replay.cpp
  replay_json.cpp
  replay_options.cpp
  replay_text.cpp
  reproducers.cpp
  retarget.cpp
  staged_files.cpp
  view.cpp)
target_link_libraries(urr_commands PUBLIC urr_analysis urr_collector urr_replay urr_reproduce
                                          urr_timeline)
urr_use_precompiled_headers(urr_commands)

add_executable(urr main.cpp parser.cpp)
target_link_libraries(urr PRIVATE urr_commands CLI11::CLI11)
target_compile_definitions(urr PRIVATE URR_VERSION="${PROJECT_VERSION}")
# Parsing arguments needs no speed, and CLI11 is slow to optimise.
target_compile_options(urr PRIVATE -O0)
urr_self_contained(urr)
add_dependencies(urr urr_layer)
