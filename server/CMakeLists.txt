add_library(hx_lifecycle STATIC lifecycle.c)
target_link_libraries(hx_lifecycle PUBLIC hx_jobs hx_replicas)

# An object library, so that the tests can link the same daemon to an engine that fails on purpose.
add_library(hx_daemon OBJECT main.c options.c folders.c)
target_link_libraries(hx_daemon PUBLIC hx_lifecycle hx_net)

add_executable(hrexd)
target_link_libraries(hrexd PRIVATE hx_daemon)
