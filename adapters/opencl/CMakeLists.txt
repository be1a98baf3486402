find_path(URR_OPENCL_INCLUDE_DIR CL/cl_ext.h)
if(NOT URR_OPENCL_INCLUDE_DIR)
  urr_leave_out("the OpenCL adapter" "CL/cl_ext.h was not found")
  return()
endif()

urr_add_adapter(opencl SOURCES api.cpp context.cpp device.cpp module.cpp
                INCLUDES "${URR_OPENCL_INCLUDE_DIR}")
