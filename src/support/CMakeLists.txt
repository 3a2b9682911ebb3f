tegula_layer(support fmt::fmt ${CMAKE_DL_LIBS})
