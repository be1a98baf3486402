if(NOT URR_ICPX OR NOT TARGET ur::loader)
  urr_leave_out("the samples" "icpx or the UR loader was not found")
  return()
endif()
