tegula_layer(cluster tegula_ranks)
