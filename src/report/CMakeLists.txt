tegula_layer(report tegula_driver)
tegula_embed(tegula_report ${CMAKE_CURRENT_SOURCE_DIR}/page.css)
