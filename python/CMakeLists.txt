find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS extension/*.cpp)
nanobind_add_module(tegula_python NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tegula ${sources})
target_link_libraries(tegula_python PRIVATE tegula_cli tegula_embedding tegula_report)
target_link_options(tegula_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(tegula_python PRIVATE TEGULA_VERSION="${PROJECT_VERSION}")
get_target_property(libraries tegula_python LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^nanobind")
target_compile_options(${libraries} PRIVATE -w)
set_target_properties(${libraries} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

# With PYTHONPATH=BUILD/python, the package works where it is built.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tegula)
set_target_properties(tegula_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tegula tegula/*.py tegula/*.pyi tegula/py.typed)
foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tegula/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tegula-mpi.so ${package}/tegula-mpi.so SYMBOLIC)

# The helpers go beside the extension, where it looks for them.
foreach(target tegula_python tegula-dicom tegula-mpi)
    if(TARGET ${target})
        install(TARGETS ${target} DESTINATION tegula COMPONENT python EXCLUDE_FROM_ALL)
    endif()
endforeach()
