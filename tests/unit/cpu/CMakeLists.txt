hx_unit_test(test_cpu_search SOURCES test_search.c LIBRARIES hx_engine)
hx_unit_test(test_parallel_for SOURCES test_parallel_for.c LIBRARIES hx_base)
