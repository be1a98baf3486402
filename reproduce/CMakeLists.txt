# The files that every exported project has are embedded as raw string literals.
set(embedded "")
foreach(name CMakeLists.txt README.md support.cpp support.hpp)
  file(READ "project/${name}" text)
  string(APPEND embedded "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "project/${name}")
endforeach()
file(CONFIGURE OUTPUT "${URR_GENERATED_DIR}/reproduce/project.inc" CONTENT "@embedded@" @ONLY)

add_library(
  urr_reproduce STATIC
  cpp.cpp
  cpp_files.cpp
  cpp_memory.cpp
  cpp_text.cpp
  cut.cpp
  note_writer.cpp
  npy.cpp
  objects.cpp
  pieces.cpp
  plan.cpp
  preparation.cpp
  shapes.cpp
  state.cpp)
target_link_libraries(urr_reproduce PUBLIC urr_analysis urr_replay)
urr_use_precompiled_headers(urr_reproduce)
