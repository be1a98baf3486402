add_library(urr_spirv STATIC elements.cpp flow.cpp kernels.cpp memory.cpp module.cpp)
target_link_libraries(urr_spirv PUBLIC urr_support)
