pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_base STATIC ${sources})
target_include_directories(hx_base PUBLIC ${PROJECT_SOURCE_DIR}/server ${PROJECT_SOURCE_DIR}/kernels)
target_link_libraries(hx_base PUBLIC m Threads::Threads PRIVATE hx_proto PkgConfig::XXHASH PkgConfig::LIBUV)
