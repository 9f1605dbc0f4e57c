file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(hx_model STATIC ${sources})
target_include_directories(hx_model PUBLIC ${PROJECT_SOURCE_DIR}/server)
target_link_libraries(hx_model PUBLIC m)
