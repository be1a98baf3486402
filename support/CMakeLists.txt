add_library(urr_support STATIC claims.cpp elements.cpp fast_paths.cpp kernel_names.cpp limits.cpp
            page_tracker.cpp progress.cpp ranges.cpp shadow.cpp system.cpp terminal.cpp text.cpp
            word_search.cpp workers.cpp written_pages.cpp)
target_link_libraries(urr_support PUBLIC urr_fmt Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)

# text.cpp needs the demangler that can be stopped, which only the static libstdc++ offers.
separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" ${flags} -print-file-name=libstdc++.a
                OUTPUT_VARIABLE archive OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_command(OUTPUT cp-demangle.o COMMAND "${CMAKE_AR}" x "${archive}" cp-demangle.o VERBATIM)
target_sources(urr_support PRIVATE cp-demangle.o)
