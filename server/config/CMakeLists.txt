file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_config STATIC ${sources})
target_link_libraries(hx_config PUBLIC hx_store PRIVATE hx_proto PkgConfig::LIBUV)
