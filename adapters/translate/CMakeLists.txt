# What an adapter or a command needs to ask for a translation and to launch its kernels.
add_library(urr_translate_client STATIC bundle.cpp client.cpp launch.cpp process.cpp)
target_link_libraries(urr_translate_client PRIVATE urr::xxhash ${CMAKE_DL_LIBS})
