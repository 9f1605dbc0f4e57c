pkg_check_modules(JOBS_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL libuv libsodium)
file(GLOB sources CONFIGURE_DEPENDS *.c ../config/*.c ../inputs/*.c ../replicas/*.c ../scheduler/*.c)
add_library(hx_jobs STATIC ${sources})
target_link_libraries(hx_jobs PUBLIC hx_store hx_proto_json PkgConfig::JOBS_LIBRARIES)
