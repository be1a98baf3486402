add_library(
  urr_analysis STATIC
  accesses.cpp
  call_json.cpp
  dependencies.cpp
  device_clock.cpp
  identities.cpp
  launches.cpp
  note_json.cpp
  selection.cpp)
target_link_libraries(urr_analysis PUBLIC urr_trace urr_spirv nlohmann_json::nlohmann_json)
urr_use_precompiled_headers(urr_analysis)
