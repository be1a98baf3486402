find_path(URR_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT URR_LEVEL_ZERO_INCLUDE_DIR)
  urr_leave_out("the Level Zero adapter" "level_zero/ze_api.h was not found; libze-dev has it")
  return()
endif()

urr_add_adapter(level_zero SOURCES api.cpp clock.cpp command_list.cpp context.cpp device.cpp module.cpp
                INCLUDES "${URR_LEVEL_ZERO_INCLUDE_DIR}")
