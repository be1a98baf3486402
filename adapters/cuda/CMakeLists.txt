# Only the header is needed. conda keeps it in a folder per target.
find_path(URR_CUDA_INCLUDE_DIR cudaTypedefs.h PATHS /usr/local/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include)
if(NOT URR_CUDA_INCLUDE_DIR)
  urr_leave_out("the CUDA adapter" "cuda.h was not found")
  return()
endif()

urr_add_adapter(cuda SOURCES addresses.cpp api.cpp code.cpp driver.cpp
                INCLUDES "${URR_CUDA_INCLUDE_DIR}" LIBRARIES urr_adapter_gpu)
