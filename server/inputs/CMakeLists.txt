file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_inputs STATIC ${sources})
target_link_libraries(hx_inputs PUBLIC hx_service hx_proto_json)
