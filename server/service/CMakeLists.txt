pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET GLOBAL libsodium)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_service STATIC ${sources})
target_link_libraries(hx_service PUBLIC hx_scheduler hx_store PkgConfig::SODIUM)
