# An object library, since dispatch.cpp refers to the UR functions weakly: an archive's members
# would not be linked.
add_library(urr_adapter_core OBJECT command_buffer.cpp context.cpp dispatch.cpp enqueue.cpp error.cpp
            kernel.cpp memory.cpp platform.cpp program.cpp queue.cpp spirv_source.cpp steps.cpp
            usm.cpp)
target_link_libraries(urr_adapter_core PUBLIC ur::headers urr_spirv Threads::Threads
                                              ${CMAKE_DL_LIBS})
