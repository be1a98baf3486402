# Linked into the recording layer, so it depends on the standard library alone.
add_library(urr_spirv STATIC flow.cpp kernels.cpp memory.cpp module.cpp)
