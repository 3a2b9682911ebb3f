# A project that uses an installed Tegula in both ways:
#
#   cmake -S examples/cmake -B heat-build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build heat-build
#   heat-build/ahead && heat-build/on_demand examples/cmake/heat.teg
cmake_minimum_required(VERSION 3.20)
project(Heat C)

find_package(Tegula REQUIRED)

# The kernel is compiled now, and the program needs no Tegula.
tegula_add_library(heat SOURCE heat.teg TARGET cpu SIZES H=4096 W=4096)
add_executable(ahead ahead.c)
target_link_libraries(ahead PRIVATE heat)

# The kernel is loaded, planned and compiled as the program runs.
add_executable(on_demand on_demand.c)
target_link_libraries(on_demand PRIVATE Tegula::tegula)
