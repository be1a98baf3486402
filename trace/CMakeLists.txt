add_library(urr_trace STATIC completions.cpp cursor.cpp data_packer.cpp edited_call.cpp frames.cpp
            hash.cpp hash_avx2.cpp hash_avx512.cpp integrity.cpp payloads.cpp read_ahead.cpp
            reader.cpp summary.cpp unpacker.cpp validation.cpp writer.cpp)
target_link_libraries(urr_trace PUBLIC urr_schema PRIVATE urr::xxhash urr::zstd)
set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(hash_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f
                            SKIP_PRECOMPILE_HEADERS ON)
urr_use_precompiled_headers(urr_trace)
