add_library(urr_timeline STATIC batches.cpp loader.cpp lookup.cpp perfetto.cpp reports.cpp rows.cpp
                                statistics.cpp timeline.cpp)
target_link_libraries(urr_timeline PUBLIC urr_analysis Threads::Threads)
urr_use_precompiled_headers(urr_timeline)
