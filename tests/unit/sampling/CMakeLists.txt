foreach(name exchange estimate spacing)
    hx_unit_test(sampling_${name} SOURCES test_${name}.c harmonic.c LIBRARIES hx_sampling)
endforeach()
foreach(name coverage populations)
    hx_unit_test(sampling_${name} SOURCES test_${name}.c hidden_mode.c LIBRARIES hx_sampling)
endforeach()
hx_unit_test(sampling_switch_estimate SOURCES test_switch_estimate.c LIBRARIES hx_sampling)

add_library(run_driver OBJECT driver.c late_outputs.c)
target_link_libraries(run_driver PUBLIC hx_sampling PkgConfig::CMOCKA)
foreach(call mark poll wait finish read save report energy_rows read_work step_local exchange_water flip)
    target_link_options(run_driver INTERFACE LINKER:--wrap=hx_context_${call})
endforeach()
foreach(name physics resume faults moves profile hidden switching)
    hx_unit_test(sampling_run_${name} SOURCES test_run_${name}.c LIBRARIES run_driver)
endforeach()
target_link_options(sampling_run_profile PRIVATE
    LINKER:--wrap=hx_now,--wrap=hx_context_describe,--wrap=hx_context_step,--wrap=hx_context_profile)

# tests/sampling/test_mbar.py compares this program with pymbar.
hx_test_program(estimate_stdin SOURCES estimate_stdin.c LIBRARIES hx_sampling)

hx_unit_test(sampling_motions SOURCES test_motions.c LIBRARIES hx_sampling hx_case_files)
hx_unit_test(sampling_flattening SOURCES test_flattening.c LIBRARIES hx_sampling)
