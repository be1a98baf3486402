add_library(urr_analysis STATIC call_json.cpp device_clock.cpp identities.cpp note_json.cpp)
target_link_libraries(urr_analysis PUBLIC urr_trace nlohmann_json::nlohmann_json)
urr_use_precompiled_headers(urr_analysis)
