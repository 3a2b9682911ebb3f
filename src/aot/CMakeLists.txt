tegula_layer(aot tegula_driver tegula_syntax)

file(GLOB pieces CONFIGURE_DEPENDS runtime/*)
tegula_embed(tegula_aot ${pieces})
