find_package(nlohmann_json REQUIRED)
tegula_test(cli fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(test_cli tegula)
