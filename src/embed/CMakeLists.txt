tegula_layer(embedding tegula_stream tegula_cluster tegula_io)
# It runs once per element of an argument.
set_source_files_properties(layout.cpp PROPERTIES COMPILE_OPTIONS -O3)
