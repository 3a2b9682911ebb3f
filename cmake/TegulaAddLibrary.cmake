# tegula_add_library(NAME SOURCE FILE.teg [TARGET cpu|cuda|opencl] [SIZES NAME=VALUE ...] [KERNELS KERNEL ...]
#                    [DEVICE NAME|FILE.json] [SCHEDULE "KEY=VALUE ..."] [THREADS N])
#
# Makes a static library with a C function and a header KERNEL.h for each kernel, by default all of the file's. It needs
# no Tegula at run time. Each kernel takes those of the SIZES that its signature names.

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# A macro, since a function cannot enable a language.
macro(tegula_add_library name)
    cmake_parse_arguments(_tegula "" "TARGET" "" ${ARGN})
    if(NOT CMAKE_CXX_COMPILER_LOADED)
        enable_language(CXX)
    endif()
    if("${_tegula_TARGET}" MATCHES "^cuda$" AND NOT CMAKE_CUDA_COMPILER_LOADED)
        enable_language(CUDA)
    endif()
    _tegula_add_library(${name} ${ARGN})
endmacro()

# Sets `kernels` to the names of the file's kernels, and `head_KERNEL` to each one's parameter list.
function(_tegula_read_kernels source)
    file(READ "${source}" text)
    string(REGEX REPLACE "\"[^\"\r\n]*\"|#[^\r\n]*" "" text "${text}")
    string(REGEX REPLACE "[\t\r\n]" " " text " ${text}")
    set(names "")
    while(text MATCHES "[^A-Za-z0-9_]kernel +([A-Za-z_][A-Za-z0-9_]*) *(\\(.*)")
        set(name ${CMAKE_MATCH_1})
        set(text "${CMAKE_MATCH_2}")
        string(REGEX REPLACE "(->|\\) *=[^=]).*" "" head "${text}")
        list(APPEND names ${name})
        set(head_${name} "${head}" PARENT_SCOPE)
    endwhile()
    set(kernels "${names}" PARENT_SCOPE)
endfunction()

# The header of a kernel such as `features` would hide the system's, so it is found only by #include "features.h".
function(_tegula_offer_headers name folder)
    foreach(kernel IN LISTS ARGN)
        foreach(system IN LISTS CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
            if(EXISTS "${system}/${kernel}.h")
                target_compile_options(${name} INTERFACE "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:C,CXX>:-iquote${folder}>>")
                return()
            endif()
        endforeach()
    endforeach()
    target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
endfunction()

function(_tegula_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "SOURCE;TARGET;DEVICE;SCHEDULE;THREADS" "SIZES;KERNELS")
    set(call "tegula_add_library(${name})")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${call} does not take '${arg_UNPARSED_ARGUMENTS}'")
    endif()
    if(NOT DEFINED arg_TARGET)
        set(arg_TARGET cpu)
    endif()
    if(NOT arg_TARGET MATCHES "^(cpu|cuda|opencl)$")
        message(FATAL_ERROR "${call}: TARGET is cpu, cuda or opencl, not '${arg_TARGET}'")
    endif()
    get_filename_component(source "${arg_SOURCE}" ABSOLUTE)
    if(NOT EXISTS "${source}" OR IS_DIRECTORY "${source}")
        message(FATAL_ERROR "${call} needs a .teg file as its SOURCE, and there is none at '${source}'")
    endif()

    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
    _tegula_read_kernels("${source}")
    if(DEFINED arg_KERNELS)
        set(kernels ${arg_KERNELS})
    endif()
    if(kernels STREQUAL "")
        message(FATAL_ERROR "${call}: '${source}' has no kernel")
    endif()

    set(options --target ${arg_TARGET} --quiet)
    set(inputs "${source}" Tegula::command)
    if(arg_DEVICE MATCHES "\\.json$")
        get_filename_component(arg_DEVICE "${arg_DEVICE}" ABSOLUTE)
        list(APPEND inputs "${arg_DEVICE}")
    endif()
    foreach(key DEVICE SCHEDULE THREADS)
        if(DEFINED arg_${key})
            string(TOLOWER --${key} option)
            list(APPEND options ${option} "${arg_${key}}")
        endif()
    endforeach()

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/tegula/${name}")
    file(MAKE_DIRECTORY "${folder}")
    set(endings_cpu h cpp)
    set(endings_cuda h cu)
    set(endings_opencl h cpp cl)
    set(files "")
    set(unused ${arg_SIZES})
    foreach(kernel IN LISTS kernels)
        set(sizes "")
        foreach(size IN LISTS arg_SIZES)
            string(REGEX MATCH "^[A-Za-z0-9_]*" word "${size}")
            if(size MATCHES "^[A-Za-z0-9_]+=" AND " ${head_${kernel}} " MATCHES "[^A-Za-z0-9_]${word}[^A-Za-z0-9_]")
                list(APPEND sizes "${size}")
                list(REMOVE_ITEM unused "${size}")
            endif()
        endforeach()
        list(TRANSFORM endings_${arg_TARGET} PREPEND "${folder}/${kernel}." OUTPUT_VARIABLE outputs)
        add_custom_command(
            OUTPUT ${outputs}
            COMMAND Tegula::command compile "${source}:${kernel}" ${sizes} ${options} -o "${folder}"
                    --depfile "${folder}/${kernel}.d"
            DEPENDS ${inputs}
            DEPFILE "${folder}/${kernel}.d"
            WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
            COMMENT "Compiling the Tegula kernel ${kernel}"
            VERBATIM)
        list(APPEND files ${outputs})
    endforeach()
    if(NOT "${unused}" STREQUAL "")
        message(FATAL_ERROR "${call}: SIZES has '${unused}', but no kernel of '${kernels}' takes such a NAME=VALUE")
    endif()

    add_library(${name} STATIC ${files})
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    _tegula_offer_headers(${name} "${folder}" ${kernels})
    # Unoptimised kernels are of no use even in a debug build.
    set(level "$<$<NOT:$<CONFIG:Release>>:-O2>")
    target_compile_options(${name} PRIVATE ${level} $<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math>)
    find_package(Threads REQUIRED)
    target_link_libraries(${name} PRIVATE Threads::Threads m)
    if(arg_TARGET STREQUAL "opencl")
        # The loader serves without its development package.
        find_library(OpenCL_LIBRARY NAMES OpenCL libOpenCL.so.1)
        find_package(OpenCL REQUIRED)
        target_link_libraries(${name} PUBLIC OpenCL::OpenCL)
    endif()
endfunction()

cmake_policy(POP)
