if(NOT TARGET urr_viewer OR NOT TARGET urr_bare)
  urr_leave_out("the viewer's benchmark" "it needs the viewer and the bare UR programs")
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(streams streams.cpp)
target_link_libraries(streams PRIVATE urr_bare Threads::Threads)

add_executable(viewer_frames frames.cpp)
target_link_libraries(viewer_frames PRIVATE urr_viewer)
target_precompile_headers(viewer_frames REUSE_FROM urr_viewer)
target_compile_options(viewer_frames PRIVATE -O1)
add_dependencies(viewer_frames streams urr-view)
