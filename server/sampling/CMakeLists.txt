file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(hx_sampling STATIC ${sources})
target_link_libraries(hx_sampling PUBLIC hx_engine hx_proto PRIVATE PkgConfig::XXHASH)
