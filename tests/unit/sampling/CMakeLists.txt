add_library(sampling_fixtures STATIC harmonic.c driver.c)
target_link_libraries(sampling_fixtures PUBLIC hx_sampling PkgConfig::CMOCKA)

foreach(name exchange estimate run_physics run_resume run_faults)
    hx_unit_test(sampling_${name} SOURCES test_${name}.c LIBRARIES sampling_fixtures)
endforeach()

# tests/sampling/test_mbar.py compares this program with pymbar.
hx_test_program(estimate_stdin SOURCES estimate_stdin.c LIBRARIES hx_sampling)
