# It needs a daemon, so pytest runs it.
hx_test_program(libhrex_test SOURCES libhrex_test.c LIBRARIES libhrex)
