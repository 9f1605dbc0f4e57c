pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
pkg_check_modules(PROTO_JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

add_library(hx_proto STATIC check.c reader.c requests.c run_options.c text.c writer.c)
target_include_directories(hx_proto PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hx_proto PUBLIC PkgConfig::MSGPACK m)

# Apart, so that a client that prints no JSON needs no jansson.
add_library(hx_proto_json STATIC json.c)
target_link_libraries(hx_proto_json PUBLIC hx_proto PkgConfig::PROTO_JANSSON)

add_executable(write_run_options write_run_options.c)
target_link_libraries(write_run_options PRIVATE hx_proto)
