add_executable(urr main.cpp devices.cpp dump.cpp info.cpp record.cpp replay.cpp)
target_link_libraries(urr PRIVATE urr_analysis urr_collector urr_replay CLI11::CLI11)
target_compile_definitions(urr PRIVATE URR_VERSION="${PROJECT_VERSION}")
# Parsing arguments needs no speed, and CLI11 is slow to optimise.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
urr_use_precompiled_headers(urr)
urr_self_contained(urr)
add_dependencies(urr urr_layer)
