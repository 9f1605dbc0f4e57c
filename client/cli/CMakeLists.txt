pkg_check_modules(CLI REQUIRED IMPORTED_TARGET libarchive popt zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(hrex ${sources})
target_link_libraries(hrex PRIVATE hx_client hx_proto_json PkgConfig::CLI m)
