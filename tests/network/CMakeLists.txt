tegula_test(network tegula_network)
