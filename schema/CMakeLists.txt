set(out "${URR_GENERATED_DIR}/schema")
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS generator/*.py generator/*.j2 releases/*.json)

add_custom_command(
  OUTPUT "${out}/names.hpp" "${out}/tables.cpp" "${out}/exports.cpp" "${out}/calls.fbs"
         "${out}/functions.md"
  COMMAND Python3::Interpreter -B -m schema.generator.generate "${out}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  DEPENDS ${inputs} ids.json functions.toml
  COMMENT "Generating the UR API tables"
  VERBATIM)

set(written extent.fbs notes.fbs container.fbs)
add_custom_command(
  OUTPUT "${out}/extent_generated.h" "${out}/notes_generated.h" "${out}/container_generated.h"
  COMMAND "${URR_FLATC}" --cpp --scoped-enums -o "${out}" ${written}
  # The whole schema in one folder, for other tools.
  COMMAND "${CMAKE_COMMAND}" -E copy ${written} "${out}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS ${written}
  COMMENT "Compiling the FlatBuffers schemas"
  VERBATIM)

add_library(urr_schema STATIC api.cpp decoder.cpp encoder.cpp geometry.cpp launch_forms.cpp
            native.cpp record.cpp "${out}/tables.cpp" "${out}/notes_generated.h")
target_link_libraries(urr_schema PUBLIC urr_support flatbuffers::flatbuffers)

add_library(urr_exports OBJECT "${out}/exports.cpp")
target_link_libraries(urr_exports PUBLIC urr_schema)
add_dependencies(urr_exports urr_schema)

add_custom_target(
  update-docs
  COMMAND "${CMAKE_COMMAND}" -E copy "${out}/functions.md" "${PROJECT_SOURCE_DIR}/docs/functions.md"
  DEPENDS urr_schema)
