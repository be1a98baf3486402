include(SpirvModules)
if(NOT TARGET ur_adapter_urr_cuda OR NOT URR_CAN_MAKE_SPIRV)
  urr_leave_out("the adapters' benchmark" "it needs the CUDA adapter, clang and llvm-spirv")
  return()
endif()

add_executable(adapter_benchmark adapter_benchmark.cpp)
urr_add_spirv_modules(adapter_benchmark empty.cl)
target_include_directories(adapter_benchmark SYSTEM PRIVATE "${URR_CUDA_INCLUDE_DIR}")
target_link_libraries(adapter_benchmark PRIVATE ur::headers urr_translate_client ${CMAKE_DL_LIBS})
set_target_properties(adapter_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   "${CMAKE_CURRENT_BINARY_DIR}")
urr_self_contained(adapter_benchmark)
