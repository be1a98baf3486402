add_library(urr_runtime STATIC chunk_hash.cpp hash_kernel.cpp identify.cpp runtime.cpp
                               side_queues.cpp twin_queue.cpp waiting.cpp write_tracking.cpp)
target_link_libraries(urr_runtime PUBLIC urr_schema)
urr_use_precompiled_headers(urr_runtime)

include(SpirvModules)
if(NOT URR_CAN_MAKE_SPIRV)
  urr_leave_out("hashing on the device" "clang-19 or llvm-spirv-19 was not found")
  return()
endif()
urr_add_spirv_modules(urr_runtime chunk_hash.cl)
urr_add_ptx_module(urr_runtime chunk_hash.cl)
set_source_files_properties(hash_kernel.cpp PROPERTIES COMPILE_DEFINITIONS URR_HAS_HASH_KERNEL)
