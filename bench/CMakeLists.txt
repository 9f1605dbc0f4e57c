add_executable(bench_mesh mesh.c)
set_target_properties(bench_mesh PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(bench_mesh PRIVATE hx_engine)
