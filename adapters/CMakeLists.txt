if(NOT TARGET ur::headers)
  urr_leave_out("the adapters" "ur_api.h was not found")
  return()
endif()

add_subdirectory(core)

# urr_add_adapter(NAME SOURCES file... [INCLUDES folder...] [LIBRARIES target...])
# Joins a backend and the core into libur_adapter_urr_NAME.so, as the target ur_adapter_urr_NAME.
# The global property URR_BACKENDS lists the names.
function(urr_add_adapter name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;INCLUDES;LIBRARIES")
  set(target ur_adapter_urr_${name})
  set(exports "${PROJECT_SOURCE_DIR}/adapters/core/exports.map")
  add_library(${target} MODULE ${arg_SOURCES})
  target_include_directories(${target} SYSTEM PRIVATE ${arg_INCLUDES})
  target_link_libraries(${target} PRIVATE urr_adapter_core ${arg_LIBRARIES})
  # The adapter's objects outlive the loader's dlclose, so its code must too.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete
                      LINKER:-z,defs)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${exports}")
  urr_self_contained(${target})
  add_dependencies(urr ${target})
  set_property(GLOBAL APPEND PROPERTY URR_BACKENDS ${name})
endfunction()

add_subdirectory(opencl)
add_subdirectory(level_zero)
add_subdirectory(gpu)
add_subdirectory(cuda)
add_subdirectory(hip)
