# urr as a user meets it: installed, in a shell, at a terminal, and on a machine that lacks things.

if(NOT TARGET end_to_end_tests OR NOT TARGET urr-view OR NOT TARGET urr-translate)
  urr_leave_out("the tests of the install" "they need the end-to-end tests and every component")
  return()
endif()

function(add_python_test case behaviour cost)
  set(name "install: ${behaviour}")
  add_test(NAME "${name}" COMMAND Python3::Interpreter -B -m unittest ${case}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set(environment "URR_BUILD=${PROJECT_BINARY_DIR}" "URR_RUNTIME=${URR_RUNTIME_DIR}"
                  "URR_CMAKE=${CMAKE_COMMAND}" "URR_CXX=${CMAKE_CXX_COMPILER}")
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT "${environment}" COST ${cost} ${ARGN})
endfunction()

add_python_test(install_test.Packages "the packages work wherever they are unpacked" 60)
add_python_test(install_test.FromGit "an install from a git URL outlives its build" 60 TIMEOUT 1200)
add_python_test(licences_test "what is bundled comes with its licence, or is named" 1)
add_python_test(manuals_test "man pages and completion offer what the help does" 5)
add_python_test(doctor_test "doctor names what is missing, and the way out" 10)
add_python_test(terminal_test "progress and colour are for terminals alone" 10)
add_python_test(outputs_test "an output is whole and private, or absent" 10)
