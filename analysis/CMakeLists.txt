add_library(
  urr_analysis STATIC
  accesses.cpp
  call_json.cpp
  changes.cpp
  check.cpp
  dependencies.cpp
  device_clock.cpp
  diff.cpp
  findings.cpp
  footprints.cpp
  history.cpp
  identities.cpp
  in_flight.cpp
  launches.cpp
  misuse.cpp
  note_json.cpp
  ordering.cpp
  outline.cpp
  pairing.cpp
  races.cpp
  regions.cpp
  selection.cpp
  sharing.cpp
  value_text.cpp)
target_link_libraries(urr_analysis PUBLIC urr_trace urr_spirv nlohmann_json::nlohmann_json)
urr_use_precompiled_headers(urr_analysis)
add_subdirectory(timeline)
