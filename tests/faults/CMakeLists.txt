add_library(urr_faults MODULE faults.cpp hashing.cpp later_features.cpp preload.cpp)
target_link_libraries(urr_faults PRIVATE urr_exports urr_runtime)
target_link_options(urr_faults PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
urr_use_precompiled_headers(urr_faults)
urr_self_contained(urr_faults)
