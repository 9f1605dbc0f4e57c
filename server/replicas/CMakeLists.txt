file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_replicas STATIC ${sources})
target_link_libraries(hx_replicas PUBLIC hx_inputs)
