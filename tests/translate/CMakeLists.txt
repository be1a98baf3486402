if(NOT TARGET urr-translate)
  urr_leave_out("the translator's tests" "urr-translate is not built")
  return()
endif()

include(SpirvModules)
urr_add_tests(translate SOURCES client_test.cpp LIBRARIES urr_translate_client Threads::Threads)
urr_add_spirv_modules(translate_tests features.cl triple.cl)
add_dependencies(translate_tests urr-translate)

find_program(URR_PTXAS ptxas)
if(URR_PTXAS AND URR_ICPX)
  set(programs
      samples/bare_ur samples/pipeline samples/reduction samples/stencil tests/programs/ur_cases
      tests/programs/sycl_cases tests/programs/device_global_cases tests/spirv/device_code_O0.spv)
  list(TRANSFORM programs PREPEND "${PROJECT_BINARY_DIR}/")
  list(JOIN programs ":" programs)
  get_filename_component(ptxas_dir "${URR_PTXAS}" DIRECTORY)
  get_filename_component(clang_dir "${URR_CLANG}" DIRECTORY)

  # Lists each method of a script's one class as "PREFIX: behaviour".
  function(add_script prefix file class)
    set(script "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}")
    file(STRINGS "${script}" definitions REGEX "def test_")
    foreach(definition IN LISTS definitions)
      string(REGEX MATCH "test_([a-z0-9_]+)" method "${definition}")
      string(REPLACE "_" " " behaviour "${CMAKE_MATCH_1}")
      add_test(NAME "${prefix}: ${behaviour}"
               COMMAND "${Python3_EXECUTABLE}" -B "${script}" "${class}.${method}")
      set_tests_properties("${prefix}: ${behaviour}" PROPERTIES
        ENVIRONMENT "URR_BUILD=${PROJECT_BINARY_DIR};URR_PROGRAMS=${programs};URR_COMGR=${URR_COMGR}"
        ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${ptxas_dir};PATH=path_list_prepend:${clang_dir}")
    endforeach()
  endfunction()

  find_library(URR_COMGR amd_comgr)
  add_script("translate" translator_test.py Translator)
  if(URR_COMGR AND URR_LLD AND URR_OCML)
    add_script("translate for AMD" amd_test.py Amd)
  else()
    urr_leave_out("the tests of the code for AMD GPUs" "libamd_comgr, ld.lld or ocml.bc was not found")
  endif()
else()
  urr_leave_out("the tests of the translator's code" "ptxas or icpx was not found")
endif()

# The programs that gpu.py carries to a machine with a GPU.
find_path(URR_CUDA_INCLUDE_DIR cuda.h PATHS /usr/local/cuda
          PATH_SUFFIXES include targets/x86_64-linux/include)
find_path(URR_OPENCL_INCLUDE_DIR CL/cl_ext.h)
if(URR_CUDA_INCLUDE_DIR AND URR_OPENCL_INCLUDE_DIR)
  add_library(urr_translate_cuda_driver INTERFACE)
  target_include_directories(urr_translate_cuda_driver SYSTEM INTERFACE "${URR_CUDA_INCLUDE_DIR}")
  target_link_libraries(urr_translate_cuda_driver INTERFACE urr_translate_client ${CMAKE_DL_LIBS})

  add_executable(translate_runner runner.cpp)
  target_include_directories(translate_runner SYSTEM PRIVATE "${URR_OPENCL_INCLUDE_DIR}")
  target_link_libraries(translate_runner PRIVATE urr_translate_cuda_driver)
  urr_self_contained(translate_runner)
  add_subdirectory("${PROJECT_SOURCE_DIR}/benchmarks/translate"
                   "${PROJECT_BINARY_DIR}/benchmarks/translate")
else()
  urr_leave_out("the translator's GPU checks" "cuda.h or CL/cl_ext.h was not found")
endif()
