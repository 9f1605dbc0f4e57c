pkg_check_modules(ENGINE_TESTS REQUIRED IMPORTED_TARGET libarchive jansson)
file(GLOB sources CONFIGURE_DEPENDS *.c)
hx_test_program(test_engine SOURCES ${sources} LIBRARIES hx_engine PkgConfig::ENGINE_TESTS)
target_link_options(test_engine PRIVATE -Wl,--wrap=calloc,--wrap=reallocarray)

add_test(NAME engine_cpu COMMAND test_engine --device cpu)
add_test(NAME engine_filter_without_match COMMAND test_engine no/such/*)
set_tests_properties(engine_filter_without_match PROPERTIES WILL_FAIL ON)

# Each precision takes every test on the engine's own choice of path; each path then takes the tests of stepping.
set(cuda test_engine --device cuda --cache ${CMAKE_CURRENT_BINARY_DIR}/kernels)
hx_simt_test(engine_simt_mixed ${cuda} --effort light ENVIRONMENT HREX_SIMT_SHUFFLE=1)
hx_simt_test(engine_simt_double ${cuda} --effort light --precision double steps/same_physics/*)
hx_simt_test(engine_simt_double_clash ${cuda} --effort light --precision double steps/clash/*)
hx_simt_test(engine_simt_plain ${cuda} --effort light --path plain steps/same_physics/*)
# Strong charges within a short cutoff: the hardest case for the fit of Ewald's screening.
hx_simt_test(engine_simt_short_cutoff ${cuda} --on sites frames/queries/*)
# The row kernel takes states 32 at a time, and only a sorted System has rows.
hx_simt_test(engine_simt_many_states ${cuda} --on coupled+few tables/rows/*)
hx_simt_test(engine_simt_extras ${cuda} --effort light --on "all-pairs centroids gbsa sites networks typed gbsa-cloud gb variables-box" steps/same_physics/*)
hx_simt_test(engine_simt_custom_gb ${cuda} --effort light --on gb energy/matrix/* ENVIRONMENT HREX_SIMT_SHUFFLE=1)
hx_simt_test(engine_simt_transfer ${cuda} --effort light --on dispersion-transfer steps/same_physics/*)
hx_simt_test(engine_simt_ewald_split ${cuda} steps/ewald_split*)

foreach(precision mixed double)
    hx_gpu_test(engine_gpu_${precision} ${cuda} --effort full --precision ${precision})
endforeach()
foreach(path plain graphs single)
    hx_gpu_test(engine_gpu_${path} ${cuda} --effort full --path ${path} steps/*)
endforeach()
