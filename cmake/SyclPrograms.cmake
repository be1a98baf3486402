# SYCL programs are built by icpx, while the rest of the project uses the ordinary compiler.

if(URR_ICPX)
  get_filename_component(icpx_dir "${URR_ICPX}" DIRECTORY)
  # ccache cannot preprocess a SYCL source, but can go by its list of dependencies.
  set(URR_ICPX_COMMAND "${CMAKE_COMMAND}" -E env CCACHE_DEPEND=1)
  # conda's icpx finds its C++ library and sysroot through this file.
  if(EXISTS "${icpx_dir}/x86_64-conda-linux-gnu-icpx.cfg")
    list(APPEND URR_ICPX_COMMAND "ICPXCFG=${icpx_dir}/x86_64-conda-linux-gnu-icpx.cfg")
  endif()
  set(URR_CACHED_ICPX_COMMAND ${URR_ICPX_COMMAND} ${CMAKE_CXX_COMPILER_LAUNCHER} "${URR_ICPX}")
  list(APPEND URR_ICPX_COMMAND "${URR_ICPX}")
endif()

# urr_add_sycl_program(NAME SOURCES file... [OPTIONS flag...] [LINK_OPTIONS flag...])
# Builds the program NAME in the current binary folder, as the target sycl_NAME.
function(urr_add_sycl_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;OPTIONS;LINK_OPTIONS")
  set(flags -fsycl -std=c++20 -O2 -Wall -Wextra ${arg_OPTIONS})
  if(URR_WARNINGS_AS_ERRORS)
    list(APPEND flags -Werror)
  endif()

  set(objects)
  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(path "${source}" ABSOLUTE)
    get_filename_component(stem "${source}" NAME_WE)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.${stem}.o")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND ${URR_CACHED_ICPX_COMMAND} ${flags} "-I${PROJECT_SOURCE_DIR}" -MD -MF "${object}.d"
              -c "${path}" -o "${object}"
      DEPENDS "${path}"
      DEPFILE "${object}.d"
      COMMENT "Compiling SYCL source ${source}"
      VERBATIM)
    list(APPEND objects "${object}")
  endforeach()

  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(
    OUTPUT "${program}"
    COMMAND ${URR_ICPX_COMMAND} ${flags} ${objects} ${arg_LINK_OPTIONS}
            "-Wl,--enable-new-dtags,-rpath,${URR_RUNTIME_DIR}" -o "${program}"
    DEPENDS ${objects}
    COMMENT "Linking SYCL program ${name}"
    VERBATIM)
  add_custom_target(sycl_${name} ALL DEPENDS "${program}")
endfunction()
