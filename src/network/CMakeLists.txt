tegula_layer(network tegula_support Threads::Threads)
