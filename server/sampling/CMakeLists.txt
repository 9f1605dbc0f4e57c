pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_sampling STATIC ${sources})
target_link_libraries(hx_sampling PUBLIC hx_engine PRIVATE PkgConfig::XXHASH)
