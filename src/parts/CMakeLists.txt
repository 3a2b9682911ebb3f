tegula_layer(parts tegula_cluster tegula_io)
