add_library(urr_support STATIC claims.cpp elements.cpp page_tracker.cpp ranges.cpp shadow.cpp system.cpp text.cpp)
target_link_libraries(urr_support PUBLIC urr_fmt Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(text.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
