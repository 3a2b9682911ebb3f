tegula_layer(streamit tegula_syntax)
