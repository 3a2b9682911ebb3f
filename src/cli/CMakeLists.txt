find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The Python extension holds the command too.
tegula_layer(cli)
add_executable(tegula program/main.cpp)
target_link_libraries(tegula PRIVATE tegula_cli)
target_link_libraries(tegula_cli PRIVATE tegula_embedding tegula_report tegula_checkpoint tegula_calibrate tegula_aot
                                         tegula_parts CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
# These two run once per call, and take several times as long to compile when optimised.
set_source_files_properties(options.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(options.cpp PROPERTIES COMPILE_DEFINITIONS TEGULA_VERSION="${PROJECT_VERSION}")
install(TARGETS tegula)
