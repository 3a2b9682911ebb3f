# The C library, and the CMake package for it and the command. A wheel has neither.
if(SKBUILD)
    return()
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(tegula_c SHARED tegula.cpp)
target_include_directories(tegula_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(tegula_c PRIVATE TEGULA_VERSION="${PROJECT_VERSION}")
target_link_libraries(tegula_c PRIVATE tegula_embedding)
# Its threads outlive any call, so it is never unloaded.
target_link_options(tegula_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                     LINKER:--as-needed LINKER:-z,defs,-z,nodelete)
set_target_properties(tegula_c PROPERTIES OUTPUT_NAME tegula EXPORT_NAME tegula SOVERSION 1
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tegula)
configure_package_config_file(${PROJECT_SOURCE_DIR}/cmake/TegulaConfig.cmake.in TegulaConfig.cmake
                              INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(TegulaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS tegula_c EXPORT Tegula)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT Tegula NAMESPACE Tegula:: FILE TegulaTargets.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TegulaConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TegulaConfigVersion.cmake
              ${PROJECT_SOURCE_DIR}/cmake/TegulaAddLibrary.cmake
        DESTINATION ${package})
