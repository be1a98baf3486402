# CPack's settings: a tar.gz and a .deb of each component.

set(URR_PACKAGE_MAINTAINER "unspecified" CACHE STRING "The Maintainer field of the .deb packages")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Record and replay SYCL and Unified Runtime programs")
set(CPACK_PACKAGE_CONTACT "${URR_PACKAGE_MAINTAINER}")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_THREADS 0)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The archives all have this folder at their top, so that they unpack into one install.
set(CPACK_PACKAGE_FILE_NAME "urr-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_BINARY_DIR}/for_generator.cmake")
file(WRITE "${CPACK_PROJECT_CONFIG_FILE}" [[
# For licences.py.
set(ENV{URR_PACKAGING} 1)
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
endif()
]])

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_CLI_PACKAGE_SUGGESTS "urr-viewer, urr-translator, ocl-icd-libopencl1")
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
if(IS_DIRECTORY "${compiler_prefix}/conda-meta")
  # All else is bundled, and this is the sysroot's version in environment.yml.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

function(name_package component name description)
  string(TOUPPER ${component} key)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_ARCHIVE_${key}_FILE_NAME "${name}-${PROJECT_VERSION}-linux-x86_64" PARENT_SCOPE)
  set(CPACK_COMPONENT_${key}_DESCRIPTION "${description}" PARENT_SCOPE)
endfunction()
name_package(cli urr "The command line, the recording layer and urr's own adapters.")
name_package(viewer urr-viewer "The window of \"urr view\".")
name_package(translator urr-translator "The translator from SPIR-V to NVIDIA's and AMD's GPUs.")
name_package(dev urr-dev "The trace reader's library and CMake package, and the schemas.")
set(CPACK_COMPONENT_VIEWER_DEPENDS cli)
set(CPACK_COMPONENT_TRANSLATOR_DEPENDS cli)

include(CPack)
