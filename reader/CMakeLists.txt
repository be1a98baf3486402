# The one public library. Its version counts changes that would break programs, so it stays 1.
add_library(urr_reader SHARED reader.cpp)
add_library(urr::reader ALIAS urr_reader)
set_target_properties(urr_reader PROPERTIES EXPORT_NAME reader SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY
                                                                           "${PROJECT_BINARY_DIR}/lib")
target_sources(urr_reader PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/urr/reader.h)
target_link_libraries(urr_reader PRIVATE urr_analysis)
target_link_options(urr_reader PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:--no-undefined)
urr_self_contained(urr_reader)
urr_use_precompiled_headers(urr_reader)
