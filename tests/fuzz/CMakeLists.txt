# A project of its own, which scripts/fuzz builds with clang. It compiles the sources listed here
# with libFuzzer, ASan and UBSan, and takes all others, and the generated files, from urr's build.
cmake_minimum_required(VERSION 3.25)
project(urr_fuzz LANGUAGES CXX)

get_filename_component(root ../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include_directories("${root}" "${root}/build/generated")
include_directories(SYSTEM "${CMAKE_PREFIX_PATH}/include")
add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION _GLIBCXX_ASSERTIONS)
# UR's functions are called through one type. Tracing comparisons would halve the speed, and the
# mutator takes its numbers from the input.
add_compile_options(-w -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link
                    -fno-sanitize=function,vptr -fno-sanitize-recover=all
                    -fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls
                    -fsanitize-address-use-after-return=never)
add_link_options(-fsanitize=address,undefined,fuzzer "--ld-path=${CMAKE_PREFIX_PATH}/bin/ld.lld"
                 "LINKER:-rpath,${CMAKE_PREFIX_PATH}/lib")
find_library(zstd libzstd.a REQUIRED)

# instrument(TARGET FOLDER NAME...)
# Compiles the sources as one, since their headers take most of the time. Their order matters where
# one's names would clash with another's.
function(instrument target folder)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"${folder}/\\0.cpp\"\n" OUTPUT_VARIABLE lines)
  string(JOIN "" text ${lines})
  set(joined "${CMAKE_BINARY_DIR}/${folder}_${ARGV2}.cpp")
  file(CONFIGURE OUTPUT "${joined}" CONTENT "${text}")
  target_sources(${target} PRIVATE "${joined}")
endfunction()

add_library(readers OBJECT)
instrument(readers replay address_map bounds buffers build_options commands comparison contents
           context device_code events executor expected graphs host_usm inputs kernels launch_call lifetimes objects outputs
           programs queues staging transfers upload_stream usm)
instrument(readers replay expected_chunks)
instrument(readers tests/fuzz targets mutator ../bad_files/loose_trace ../bad_files/stand_in
           ../bad_files/touch)
instrument(readers trace completions cursor frames integrity reader summary unpacker validation)
instrument(readers schema decoder geometry launch_forms native record)
instrument(readers spirv blocks elements flow kernels memory module)
instrument(readers spirv footprint lattice touches)
instrument(readers spirv formulas instructions terms)
instrument(readers support claims limits ranges shadow written_pages)

add_executable(urr_fuzz fuzzer.cpp)

# With what the commands are made of too, which takes minutes to compile.
add_executable(urr_fuzz_all fuzzer.cpp commands_target.cpp)
target_compile_definitions(urr_fuzz_all PRIVATE URR_FUZZ_COMMANDS)
# clang 19 crashes on replay/assessment.cpp.
instrument(urr_fuzz_all replay history nan provenance saver)
instrument(urr_fuzz_all analysis accesses changes dependencies device_clock identities selection)
instrument(urr_fuzz_all analysis check history launches ordering races regions)
instrument(urr_fuzz_all analysis findings footprints misuse)
instrument(urr_fuzz_all analysis outline pairing diff)
instrument(urr_fuzz_all analysis sharing value_text)
instrument(urr_fuzz_all analysis/timeline loader)
# All that use JSON objects must be here, since clang and gcc lay those out differently.
instrument(urr_fuzz_all analysis call_json note_json timeline/perfetto)
instrument(urr_fuzz_all reproduce cpp cpp_files cpp_memory)
instrument(urr_fuzz_all reproduce cpp_text)
instrument(urr_fuzz_all reproduce shapes cut note_writer objects pieces plan state)
instrument(urr_fuzz_all reproduce npy)

set(libraries reproduce/liburr_reproduce analysis/timeline/liburr_timeline replay/liburr_replay
    analysis/liburr_analysis adapters/translate/liburr_translate_client runtime/liburr_runtime
    trace/liburr_trace spirv/liburr_spirv schema/liburr_schema support/liburr_support)
list(TRANSFORM libraries REPLACE ".+" "${root}/build/\\0.a")
foreach(fuzzer urr_fuzz urr_fuzz_all)
  target_link_libraries(${fuzzer} PRIVATE readers ${libraries} "${zstd}")
endforeach()
