include(GNUInstallDirs)
find_package(nlohmann_json REQUIRED)

tegula_layer(network tegula_device Threads::Threads)
target_link_libraries(tegula_network PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tegula)
target_compile_definitions(tegula_network PRIVATE TEGULA_PLUGINS="${from_programs}")

# Only this plug-in links MPI, and it is loaded only under a launcher. CMAKE_DISABLE_FIND_PACKAGE_MPI=ON leaves it out.
find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
    add_library(tegula-mpi MODULE mpi/plugin.cpp)
    target_link_libraries(tegula-mpi PRIVATE MPI::MPI_C)
    set_target_properties(tegula-mpi PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                                                INSTALL_RPATH_USE_LINK_PATH ON)
    add_dependencies(tegula_network tegula-mpi)
    install(TARGETS tegula-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tegula)
endif()
