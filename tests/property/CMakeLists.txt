find_package(rapidcheck REQUIRED)

add_executable(planted_fault planted/main.cpp)
target_link_libraries(planted_fault PRIVATE tegula_runtime)

file(GLOB generators CONFIGURE_DEPENDS generate/*.cpp)
tegula_test(property tegula_ranks tegula_io tegula_harness tegula_probe rapidcheck)
target_sources(test_property PRIVATE ${generators})
target_include_directories(test_property PRIVATE .)
add_dependencies(test_property planted_fault stand_in_cuda stand_in_nvrtc)
