hx_unit_test(test_cpu_search SOURCES test_search.c LIBRARIES hx_engine)
hx_unit_test(test_cpu_pool SOURCES test_pool.c LIBRARIES hx_engine)
