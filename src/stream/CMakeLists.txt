tegula_layer(stream tegula_driver)
