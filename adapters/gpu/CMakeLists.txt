add_library(urr_adapter_gpu STATIC context.cpp device.cpp module.cpp stream.cpp)
target_link_libraries(urr_adapter_gpu PUBLIC ur::headers urr_translate_client)
