hx_unit_test(store SOURCES test_store.c LIBRARIES hx_store)
