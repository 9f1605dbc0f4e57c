/* NVRTC needs no card, so every kernel is compiled here for the oldest, the usual and the newest architecture. With
 * --oldest, the compiler is the file that HREX_OLDEST_NVRTC names. A last argument chooses tests by a pattern. */
#include "case_files.h"
#include "engine/cuda/codegen/lower.h"
#include "engine/cuda/driver/compiler_files.h"
#include "engine/cuda/forces/pme/mesh_layout.h"
#include "engine/cuda/integrators/verlet.h"
#include "engine/cuda/methods/du_dp_layout.h"
#include "engine/cuda/methods/flip.h"
#include "engine/cuda/methods/local_md.h"
#include "engine/cuda/methods/neighbours.h"
#include "engine/cuda/methods/switching.h"
#include "engine/cuda/methods/water_exchange.h"
#include "engine/waters.h"

#include <cmocka.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_SKIPPED = 77, MOST_KERNEL_FILES = 256 };

static hx_error error;
static bool was_included[MOST_KERNEL_FILES]; /* in the order of hx_embedded_kernels */

static void check(hx_status status) {
    if (status != HX_OK)
        fail_msg("%s", error.message);
}

static void assert_compiles(const hx_compilation *compilation) {
    hx_cubin cubin;
    check(hx_kernels_compile(compilation, &cubin, &error));
    assert_memory_equal(cubin.bytes, "\177ELF", 4);
    free(cubin.bytes);
    assert_in_range(hx_embedded_kernels.count, 1, MOST_KERNEL_FILES);
    for (int file = 0; file < hx_embedded_kernels.count; file++) {
        char quoted[128];
        snprintf(quoted, sizeof quoted, "\"%s\"", hx_embedded_kernels.names[file]);
        was_included[file] |= strstr(compilation->source, quoted) != NULL;
    }
}

/* Frees the source. */
static void compile(const hx_layout *layout, const char *name, char *source, int sm) {
    assert_compiles(&(hx_compilation){name, source, sm, hx_source_options(layout), NULL});
    free(source);
}

static void compile_du_dp(const hx_layout *layout, int sm) {
    hx_du_dp_layout du_dp;
    char *source = NULL;
    check(hx_du_dp_layout_make(layout, &du_dp, &error));
    check(hx_source_print_with(layout, hx_du_dp_print, &du_dp, &source, &error));
    compile(layout, "slopes", source, sm);
    hx_du_dp_layout_close(&du_dp);
}

static void compile_water(const hx_layout *layout, int sm) {
    hx_waters waters;
    hx_arena *arena = NULL;
    char *source = NULL;
    check(hx_waters_open(layout->system, &waters, &arena, &error));
    if (layout->wrapped && waters.count > 0) {
        check(hx_source_print_with(layout, hx_water_print, &waters, &source, &error));
        compile(layout, "water", source, sm);
    }
    hx_arena_free(arena);
}

static void compile_recipe(const hx_layout *layout, const hx_module_recipe *recipe, int sm) {
    char *source = NULL;
    check(hx_source_print_with(layout, recipe->print, recipe->argument, &source, &error));
    compile(layout, recipe->name, source, sm);
}

static void compile_steps(const hx_layout *layout, int sm) {
    for (hx_module_id module = 0; module < HX_MODULES; module++) {
        char *source = NULL;
        check(hx_source_print(layout, module, &source, &error));
        if (source)
            compile(layout, hx_module_name(module), source, sm);
    }
}

static void compile_layout(const hx_system *system, hx_context_options options, int sm) {
    hx_layout layout;
    check(hx_layout_make(system, &options, &layout, &error));
    compile_steps(&layout, sm);
    compile_du_dp(&layout, sm);
    compile_water(&layout, sm);
    if (system->barostat.kind != HX_BAROSTAT_NONE)
        compile_recipe(&layout, &hx_flip_recipe, sm);
    if (!system->velocity_force) {
        compile_recipe(&layout, &hx_local_recipe, sm);
        compile_recipe(&layout, &hx_switching_recipe, sm);
    } else {
        compile_recipe(&layout, &hx_verlet_recipe, sm);
        compile_recipe(&layout, &hx_neighbours_recipe, sm);
    }
    hx_layout_close(&layout);
}

static hx_system *read_system(const char *folder, const char *file) {
    size_t size = 0;
    char *xml = hx_case_read(folder, file, &size);
    hx_system *system = NULL;
    assert_non_null(xml);
    check(hx_system_parse(xml, size, &hx_default_model_limits, &system, &error));
    free(xml);
    return system;
}

static void compile_system(const char *folder, const char *file, hx_context_options options, int sm) {
    hx_system *system = read_system(folder, file);
    compile_layout(system, options, sm);
    hx_system_free(system);
}

/* The last row of each table varies between states. */
static void compile_variant(const char *folder, hx_context_options options, int sm) {
    hx_system *system = read_system(folder, "system.xml.gz"), *variant = NULL;
    hx_pattern pattern;
    check(hx_pattern_open(system, &pattern, &error));
    for (int t = 0; t < system->parameter_table_count; t++)
        check(hx_pattern_mark(&pattern, t, &(int32_t){system->parameter_tables[t]->row_count - 1}, 1, &error));
    check(hx_system_vary(&pattern, &variant, &error));
    compile_layout(variant, options, sm);
    hx_pattern_close(&pattern);
    hx_system_free(variant);
    hx_system_free(system);
}

static void compile_module(const char *folder, const char *file, hx_module_id module, hx_precision precision, int sm) {
    hx_system *system = read_system(folder, file);
    hx_layout layout;
    char *source = NULL;
    check(hx_layout_make(system, &(hx_context_options){precision, HX_STEP_FASTEST}, &layout, &error));
    check(hx_source_print(&layout, module, &source, &error));
    compile(&layout, hx_module_name(module), source, sm);
    hx_layout_close(&layout);
    hx_system_free(system);
}

/* Grids for the fused kernels, with and without long primes, and one for those around cuFFT. */
static void compile_meshes(int sm) {
    const hx_mesh_options meshes[] = {{.size = {27, 27, 20}, .precision = HX_PRECISION_MIXED},
                                      {.size = {9, 12, 10}, .precision = HX_PRECISION_MIXED, .is_dispersion = true},
                                      {.size = {37, 8, 82}, .precision = HX_PRECISION_MIXED},
                                      {.size = {32, 173, 32}, .precision = HX_PRECISION_DOUBLE}};
    for (size_t i = 0; i < sizeof meshes / sizeof *meshes; i++) {
        const hx_mesh_layout layout = hx_mesh_layout_choose(&meshes[i], 64 << 10);
        char source[HX_MESH_SOURCE_BYTES];
        const hx_compilation compilation = hx_mesh_layout_compilation(&layout, sm, source);
        assert_compiles(&compilation);
    }
}

/* Between them, these need every kernel but the mesh's. */
static void compile_all(hx_precision precision, int sm) {
    compile_system(HREX_CASES "/rbfe-solvent", "system.xml.gz", (hx_context_options){precision, HX_STEP_FASTEST}, sm);
    compile_system(HREX_CASES "/rbfe-vacuum", "system.xml.gz", (hx_context_options){precision, HX_STEP_FASTEST}, sm);
    compile_system(TEST_FOLDER, "extras.xml", (hx_context_options){precision, HX_STEP_GRAPHS}, sm);
    compile_system(TEST_FOLDER, "velocity.xml", (hx_context_options){precision, HX_STEP_FASTEST}, sm);
    compile_module(TEST_FOLDER, "extras.xml", HX_MODULE_SPACE, precision, sm); /* GBSA atom by atom */
    compile_module(TEST_FOLDER, "atm.xml", HX_MODULE_SPACE, precision, sm);    /* and LJPME */
    if (sm == 90)
        compile_module(HREX_CASES "/charmm36", "system.xml.gz", HX_MODULE_PAIRS, precision, sm); /* pairs by type */
}

static void mixed_for_sm_75(void **unused) {
    (void)unused;
    compile_all(HX_PRECISION_MIXED, 75);
}

static void tables_for_sm_90(void **unused) {
    (void)unused;
    compile_variant(HREX_CASES "/timemachine", (hx_context_options){HX_PRECISION_MIXED, HX_STEP_FASTEST}, 90);
}

static void every_kernel_for_sm_90(void **unused) {
    (void)unused;
    memset(was_included, 0, sizeof was_included);
    compile_all(HX_PRECISION_MIXED, 90);
    compile_meshes(90);
    for (int file = 0; file < hx_embedded_kernels.count; file++) {
        const char *name = hx_embedded_kernels.names[file];
        if (!was_included[file] && strcmp(strrchr(name, '.'), ".cu") == 0)
            fail_msg("no System of compile_all needs %s", name);
    }
}

/* Double precision has no code that depends on the architecture, and the oldest has the least shared memory. */
static void double_for_sm_75(void **unused) {
    (void)unused;
    compile_all(HX_PRECISION_DOUBLE, 75);
    /* Its long cutoff gives the pair kernel its largest queues. */
    compile_system(HREX_CASES "/charmm36", "system.xml.gz", (hx_context_options){HX_PRECISION_DOUBLE, HX_STEP_FASTEST},
                   75);
}

/* Only the kernels of a step under PME have code for particular architectures. */
static void compile_pme_steps(hx_precision precision, int sm) {
    hx_system *system = read_system(HREX_CASES "/rbfe-solvent", "system.xml.gz");
    hx_layout layout;
    check(hx_layout_make(system, &(hx_context_options){precision, HX_STEP_FASTEST}, &layout, &error));
    compile_steps(&layout, sm);
    hx_layout_close(&layout);
    hx_system_free(system);
}

static void steps_for_sm_75(void **unused) {
    (void)unused;
    compile_pme_steps(HX_PRECISION_MIXED, 75);
    compile_pme_steps(HX_PRECISION_DOUBLE, 75);
}

static void steps_for_sm_120(void **unused) {
    (void)unused;
    if (hx_nvrtc_check_architecture(120, &error) != HX_OK)
        skip();
    compile_pme_steps(HX_PRECISION_MIXED, 120);
}

static void the_oldest_is_12_0_and_knows_its_limits(void **unused) {
    (void)unused;
    int major = 0, minor = 0;
    hx_cu.nvrtcVersion(&major, &minor);
    assert_int_equal(100 * major + minor, 1200);
    hx_cubin cubin;
    assert_int_equal(hx_kernels_compile(&(hx_compilation){.name = "none", .source = "", .sm = 120}, &cubin, &error),
                     HX_NO_DEVICE);
    assert_non_null(strstr(error.message, "is too old for compute capability 12.0: install a newer one"));
}

static int test_oldest_nvrtc(void) {
    const char *path = getenv("HREX_OLDEST_NVRTC");
    if (!path) {
        puts("skipped: HREX_OLDEST_NVRTC is not set, as `make test` sets it");
        return EXIT_SKIPPED;
    }
    if (hx_nvrtc_load_from(path, &error) != HX_OK) {
        printf("%s: run deploy/setup.sh\n", error.message);
        return EXIT_FAILURE;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_oldest_is_12_0_and_knows_its_limits),
                                       cmocka_unit_test(every_kernel_for_sm_90), cmocka_unit_test(tables_for_sm_90),
                                       cmocka_unit_test(steps_for_sm_75)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

static int test_usual_nvrtc(void) {
    if (hx_nvrtc_load(&error) != HX_OK) {
        printf("skipped: %s\n", error.message);
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(mixed_for_sm_75), cmocka_unit_test(tables_for_sm_90),
                                       cmocka_unit_test(every_kernel_for_sm_90), cmocka_unit_test(steps_for_sm_120),
                                       cmocka_unit_test(double_for_sm_75)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(int argc, char **argv) {
    const bool takes_oldest = argc > 1 && strcmp(argv[1], "--oldest") == 0;
    if (argc > 1 + takes_oldest)
        cmocka_set_test_filter(argv[argc - 1]);
    return takes_oldest ? test_oldest_nvrtc() : test_usual_nvrtc();
}
