# hrexd with the CPU engine made to behave like a GPU, and to fail like one: see rigged_engine.c.
add_executable(hrexd_rigged rigged_engine.c rigged_locks.c)
set_target_properties(hrexd_rigged PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(hrexd_rigged PRIVATE hx_daemon)
foreach(call describe add_replica step profile energy_rows evaluate_frames prepare mark poll finish)
    target_link_options(hrexd_rigged PRIVATE LINKER:--wrap=hx_context_${call})
endforeach()
target_link_options(hrexd_rigged PRIVATE LINKER:--wrap=hx_system_parse)

add_test(NAME daemon_poisoned_gpu COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/poison_gpu.py)
set_tests_properties(daemon_poisoned_gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 77
                     ENVIRONMENT "HREX_BIN=${CMAKE_BINARY_DIR}/bin")
