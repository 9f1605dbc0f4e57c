pkg_check_modules(NET_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libzmq)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_net STATIC ${sources})
target_link_libraries(hx_net PUBLIC hx_jobs hx_replicas PkgConfig::NET_LIBRARIES)
