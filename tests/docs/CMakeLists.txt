if(TARGET end_to_end_tests)
  add_test(NAME "docs: the three hunts print what the page shows"
           COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/hunts_test.py"
                   "${PROJECT_BINARY_DIR}" "${URR_RUNTIME_DIR}/..")
  set_tests_properties("docs: the three hunts print what the page shows" PROPERTIES COST 20)
endif()
