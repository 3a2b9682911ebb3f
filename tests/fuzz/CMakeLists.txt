# The everyday tests replay the seeds, which keeps the targets working between runs of the fuzzers.
tegula_test(fuzz tegula_streamit tegula_io)

option(TEGULA_FUZZ "Build the libFuzzer programs; needs Clang" OFF)
if(TEGULA_FUZZ)
    add_library(fuzz_targets STATIC targets.cpp)
    target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(fuzz_targets PUBLIC tegula_streamit tegula_io)
    foreach(name source streamit npy text)
        add_executable(fuzz_${name} libfuzzer/entry.cpp)
        target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=try_${name})
        target_link_libraries(fuzz_${name} PRIVATE fuzz_targets -fsanitize=fuzzer)
    endforeach()
endif()
