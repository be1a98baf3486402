# Only the header is needed, and the adapter opens any ROCm from the header's release on.
find_path(URR_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
if(NOT URR_HIP_INCLUDE_DIR)
  urr_leave_out("the HIP adapter" "hip/hip_runtime_api.h was not found")
  return()
endif()

add_library(urr_hip_headers INTERFACE)
target_include_directories(urr_hip_headers SYSTEM INTERFACE "${URR_HIP_INCLUDE_DIR}")
target_compile_definitions(urr_hip_headers INTERFACE __HIP_PLATFORM_AMD__ __HIP_DISABLE_CPP_FUNCTIONS__)

add_library(urr_code_object STATIC code_object.cpp)
target_link_libraries(urr_code_object PRIVATE nlohmann_json::nlohmann_json)

urr_add_adapter(hip SOURCES api.cpp code.cpp driver.cpp
                LIBRARIES urr_adapter_gpu urr_code_object urr_hip_headers)
