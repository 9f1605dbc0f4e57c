file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_scheduler STATIC ${sources})
target_link_libraries(hx_scheduler PUBLIC hx_config hx_sampling PkgConfig::LIBUV)
