pkg_check_modules(CLI REQUIRED IMPORTED_TARGET liblzma popt zlib)
find_package(BZip2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(hrex ${sources})
target_link_libraries(hrex PRIVATE hx_client hx_proto_json PkgConfig::CLI BZip2::BZip2 m)
