file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_jobs STATIC ${sources})
target_link_libraries(hx_jobs PUBLIC hx_inputs)
