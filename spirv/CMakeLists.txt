add_library(
  urr_spirv STATIC
  blocks.cpp
  elements.cpp
  flow.cpp
  footprint.cpp
  formulas.cpp
  instructions.cpp
  kernels.cpp
  lattice.cpp
  memory.cpp
  module.cpp
  terms.cpp touches.cpp
  variables.cpp)
target_link_libraries(urr_spirv PUBLIC urr_support)
