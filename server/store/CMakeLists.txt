pkg_check_modules(STORE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL sqlite3 libxxhash libsodium)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_store STATIC ${sources})
target_link_libraries(hx_store PUBLIC hx_sampling PkgConfig::STORE_LIBRARIES)
