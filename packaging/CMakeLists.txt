# The install, in the components cli, viewer, translator and dev. The target component_NAME builds
# what one of them installs, and exists only if this build has it.

# Where the build may have found things: the given prefixes, and the compiler's own.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
cmake_path(GET compiler_folder PARENT_PATH compiler_prefix)
set(prefixes ${CMAKE_PREFIX_PATH} "${compiler_prefix}")
list(REMOVE_DUPLICATES prefixes)

# install_binary(TARGET COMPONENT FOLDER [BUNDLE folder ROOT folder FILES pattern...] [ALSO word...])
# Installs a target with no path of this machine in it. With BUNDLE, the libraries that it needs and
# the FILES under ROOT go into that folder, unless they are the system's. ALSO goes to install().
function(install_binary target component folder)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "BUNDLE;ROOT" "FILES;ALSO")
  if(NOT TARGET component_${component})
    add_custom_target(component_${component} ALL)
  endif()
  add_dependencies(component_${component} ${target})
  if(arg_BUNDLE)
    # It leads nowhere in the build tree, but makes room for the install's search path.
    target_link_options(${target} PRIVATE "LINKER:-rpath,$ORIGIN/../${arg_BUNDLE}/lib"
                        LINKER:--disable-new-dtags)
  endif()
  install(TARGETS ${target} ${arg_ALSO} RUNTIME DESTINATION ${folder} COMPONENT ${component}
          LIBRARY DESTINATION ${folder} COMPONENT ${component})
  set(script "${CMAKE_CURRENT_BINARY_DIR}/relocate_${target}")
  configure_file(relocate.cmake.in "${script}.in" @ONLY)
  file(GENERATE OUTPUT "${script}_$<CONFIG>.cmake" INPUT "${script}.in")
  install(SCRIPT "${script}_$<CONFIG>.cmake" COMPONENT ${component})
endfunction()

# The layer, the adapters, and whatever else is built to be loaded from lib/urr.
function(install_modules_in directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      install_binary(${target} cli lib/urr)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    install_modules_in("${child}")
  endforeach()
endfunction()

install_binary(urr cli bin)
install_modules_in("${PROJECT_SOURCE_DIR}/capture")
install_modules_in("${PROJECT_SOURCE_DIR}/adapters")

add_executable(describe_commands describe.cpp)
target_link_libraries(describe_commands PRIVATE urr_parser)
target_compile_options(describe_commands PRIVATE -O0)
set_target_properties(describe_commands PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
file(GLOB templates CONFIGURE_DEPENDS templates/*.j2)
set(share "${PROJECT_BINARY_DIR}/share")
add_custom_command(
  OUTPUT "${share}/man/man1/urr.1"
  BYPRODUCTS commands.json
  COMMAND describe_commands commands.json
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/manuals.py" commands.json
          "${PROJECT_VERSION}" "${share}"
  DEPENDS describe_commands manuals.py ${templates}
  COMMENT "Generating the man pages and the shells' completion"
  VERBATIM)
add_custom_target(manuals DEPENDS "${share}/man/man1/urr.1")
add_dependencies(component_cli manuals)
install(DIRECTORY "${share}/" DESTINATION share COMPONENT cli)
# Debian's zsh looks only there under /usr.
install(FILES "${share}/zsh/site-functions/_urr" DESTINATION share/zsh/vendor-completions COMPONENT cli)
install(FILES ../README.md DESTINATION share/doc/urr COMPONENT cli)
install(DIRECTORY ../docs DESTINATION share/doc/urr COMPONENT cli)

if(TARGET urr-view)
  find_package(Qt6 QUIET COMPONENTS Core)
  set(files platforms/libqxcb.so platforms/libqwayland*.so platforms/libqoffscreen.so
            platforminputcontexts/libcompose*.so wayland-decoration-client/libbradient.so
            wayland-shell-integration/libxdg-shell.so)
  list(TRANSFORM files PREPEND "${QT6_INSTALL_PLUGINS}/")
  # The viewer falls back on these two on a machine without fonts.
  install_binary(urr-view viewer bin BUNDLE lib/urr/viewer ROOT "${QT6_INSTALL_PREFIX}"
                 FILES ${files} fonts/DejaVuSans.ttf fonts/SourceCodePro-Regular.ttf)
  install(FILES desktop/urr-view.desktop DESTINATION share/applications COMPONENT viewer)
  install(FILES desktop/urr.svg DESTINATION share/icons/hicolor/scalable/apps COMPONENT viewer)
  install(FILES desktop/urr.xml DESTINATION share/mime/packages COMPONENT viewer)
endif()

if(TARGET urr-translate)
  install_binary(urr-translate translator bin BUNDLE lib/urr/translator
                 ROOT "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/translator" FILES bin/* share/*)
endif()

install_binary(urr_reader dev lib ALSO EXPORT urr FILE_SET HEADERS DESTINATION include COMPONENT dev)
install(EXPORT urr NAMESPACE urr:: FILE urrConfig.cmake DESTINATION lib/cmake/urr COMPONENT dev)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(urrConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/urrConfigVersion.cmake" DESTINATION lib/cmake/urr COMPONENT dev)
install(DIRECTORY "${URR_GENERATED_DIR}/schema/" DESTINATION share/urr/schema COMPONENT dev
        FILES_MATCHING PATTERN *.fbs)

include(Packages.cmake)
