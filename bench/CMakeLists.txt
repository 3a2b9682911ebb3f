# Nothing here is built unless a test or a benchmark asks for it.

add_library(tegula_harness STATIC EXCLUDE_FROM_ALL harness/mismatch.cpp harness/seeded.cpp)
target_include_directories(tegula_harness PUBLIC .)
target_link_libraries(tegula_harness PUBLIC tegula_syntax)

add_library(tegula_probe STATIC EXCLUDE_FROM_ALL probe/plain.cpp)
target_link_libraries(tegula_probe PUBLIC tegula_harness tegula_calibrate)
tegula_embed(tegula_probe ${CMAKE_CURRENT_SOURCE_DIR}/baselines/plain_kernels.cu)

add_executable(gpu_probe EXCLUDE_FROM_ALL probe/main.cpp)
target_link_libraries(gpu_probe PRIVATE tegula_probe tegula_driver)

# The benchmark compiles its baselines itself, for each size. This target lists them for clang-tidy.
add_library(baselines OBJECT EXCLUDE_FROM_ALL
    baselines/loops.cpp baselines/image_loops.cpp baselines/map_loops.cpp baselines/signal_loops.cpp
    baselines/stream_graphs.cpp)
set_target_properties(baselines PROPERTIES UNITY_BUILD OFF)
target_compile_options(baselines PRIVATE -Wno-unknown-pragmas)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(PEERS QUIET IMPORTED_TARGET eigen3 openblas volk)
endif()
if(PEERS_FOUND)
    target_sources(baselines PRIVATE baselines/with_eigen.cpp baselines/with_blas.cpp baselines/with_volk.cpp)
    target_link_libraries(baselines PRIVATE PkgConfig::PEERS)
endif()

if(TARGET tegula-mpi)
    find_package(MPI COMPONENTS C QUIET)
    add_library(slow_network MODULE harness/slow_network.cpp)
    target_link_libraries(slow_network PRIVATE MPI::MPI_C)
    set_target_properties(slow_network PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    if(NOT TEGULA_TESTS)
        set_target_properties(slow_network PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endif()
