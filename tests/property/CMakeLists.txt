find_package(rapidcheck REQUIRED)

add_executable(planted_fault planted/main.cpp)
target_link_libraries(planted_fault PRIVATE tegula_runtime)

file(GLOB generators CONFIGURE_DEPENDS generate/*.cpp)
add_library(random_programs STATIC ${generators})
target_include_directories(random_programs PUBLIC .)
target_compile_options(random_programs PRIVATE -O0)
target_link_libraries(random_programs PUBLIC tegula_harness)

tegula_test(property tegula_ranks tegula_io tegula_harness tegula_probe random_programs rapidcheck)
add_dependencies(test_property planted_fault stand_in_cuda stand_in_nvrtc)
