cmake_minimum_required(VERSION 3.22)
project(Tegula VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(TEGULA_TESTS "Build the tests" OFF)
option(TEGULA_PYTHON "Build the Python extension, for an interpreter that has nanobind" OFF)
option(TEGULA_WERROR "Treat warnings as errors" OFF)
option(TEGULA_UNITY "Compile each folder as one unit: far quicker from scratch, and slower after a small edit" ON)

# The compiler's own speed matters far less than that of the code it writes, so the default build favours build time.
if(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O1)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TEGULA_WERROR}>:-Werror>)

set(CMAKE_UNITY_BUILD ${TEGULA_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Layers.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Each folder is one library and links only those before it.
foreach(layer support ir interp syntax streamit device network prepare plan lower emit runtime calibrate driver aot ranks cluster stream checkpoint report io parts embed capi cli)
    add_subdirectory(src/${layer})
endforeach()

add_subdirectory(bench)

if(TEGULA_PYTHON)
    add_subdirectory(python)
endif()

if(TEGULA_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
