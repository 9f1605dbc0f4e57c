/* Which grids the fused kernels take, and that NVIDIA's NVRTC compiles them for each generation of card. */
#include "card.h"

#include "engine/cuda/forces/pme/mesh_layout.h"

#include <stdio.h>
#include <stdlib.h>

enum { TURING_SHARED_BYTES = 64 << 10, HOPPER_SHARED_BYTES = 227 << 10 };

static hx_mesh_layout layout_for(int x, int y, int z, hx_precision precision, size_t shared_bytes) {
    return hx_mesh_layout_choose(&(hx_mesh_options){.size = {x, y, z}, .precision = precision}, shared_bytes);
}

static void only_awkward_grids_go_to_cufft(void **state) {
    (void)state;
    assert_true(layout_for(80, 80, 56, HX_PRECISION_MIXED, TURING_SHARED_BYTES).fused);
    assert_true(layout_for(144, 144, 144, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES).fused);
    assert_true(layout_for(44, 39, 31, HX_PRECISION_DOUBLE, TURING_SHARED_BYTES).fused);
    assert_false(layout_for(96, 96, 96, HX_PRECISION_MIXED, TURING_SHARED_BYTES).fused);
    assert_false(layout_for(216, 216, 216, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES).fused);
    assert_true(layout_for(59, 74, 67, HX_PRECISION_MIXED, TURING_SHARED_BYTES).fused);
    assert_false(layout_for(173, 32, 32, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES).fused);
}

static void assert_compiles(hx_mesh_layout layout, int sm) {
    char source[HX_MESH_SOURCE_BYTES];
    const hx_compilation compilation = hx_mesh_layout_compilation(&layout, sm, source);
    hx_cubin cubin;
    assert_ok(hx_kernels_compile(&compilation, &cubin, &card_error));
    assert_memory_equal(cubin.bytes, "\177ELF", 4);
    free(cubin.bytes);
}

static void kernels_compile_for_each_generation(void **state) {
    (void)state;
    if (hx_nvrtc_load(&card_error) != HX_OK) {
        printf("%s\n", card_error.message);
        skip();
    }
    assert_compiles(layout_for(27, 27, 20, HX_PRECISION_MIXED, TURING_SHARED_BYTES), 75);
    assert_compiles(layout_for(56, 56, 56, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES), 90);
    assert_compiles(layout_for(216, 216, 216, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES), 90);
    assert_compiles(layout_for(167, 74, 59, HX_PRECISION_MIXED, HOPPER_SHARED_BYTES), 90);
    const int newest = hx_nvrtc_check_architecture(120, &card_error) == HX_OK ? 120 : 90;
    assert_compiles(layout_for(32, 30, 25, HX_PRECISION_DOUBLE, TURING_SHARED_BYTES), newest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_awkward_grids_go_to_cufft),
        cmocka_unit_test(kernels_compile_for_each_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
