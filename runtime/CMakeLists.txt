add_library(urr_runtime STATIC identify.cpp runtime.cpp side_queues.cpp waiting.cpp write_tracking.cpp)
target_link_libraries(urr_runtime PUBLIC urr_schema)
urr_use_precompiled_headers(urr_runtime)
