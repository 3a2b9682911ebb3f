# Only headers are needed: xxHash is compiled in, and OpenCL is loaded at run time.
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

tegula_layer(runtime tegula_ir tegula_device Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tegula_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${OPENCL_INCLUDE_DIR})
# The CUDA and OpenCL files each use their own API's namespace, and those share names. Outside a main file, g++ warns of
# the pool's members of file-local types.
set_source_files_properties(opencl.cpp opencl_api.cpp pool.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
