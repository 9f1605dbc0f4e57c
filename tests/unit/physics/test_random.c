#include "suite.h"

#include <Random123/philox.h>

static void philox_matches_random123(void **state) {
    (void)state;
    hx_random_block block = {0, 0, 0, 0};
    const hx_random_block known = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
    const hx_random_block first = hx_philox(block, 0);
    assert_memory_equal(&first, &known, sizeof known);
    for (uint64_t i = 0; i < 100; i++) {
        const uint64_t key = i * 0x9E3779B97F4A7C15U;
        const philox4x32_ctr_t counter = {{block.x, block.y, block.z, block.w}};
        const philox4x32_key_t halves = {{(uint32_t)key, (uint32_t)(key >> 32)}};
        const philox4x32_ctr_t expected = philox4x32(counter, halves);
        block = hx_philox(block, key);
        assert_memory_equal(&block, expected.v, sizeof block);
    }
}

static void every_bit_of_every_argument_has_its_own_place(void **state) {
    (void)state;
    enum { SEED = 64, STREAM = 32, STEP = 43, ATOM = 32, PURPOSE = 5, RETRY = 16 };
    const int widths[6] = {SEED, STREAM, STEP, ATOM, PURPOSE, RETRY};
    uint32_t seen[1 + SEED + STREAM + STEP + ATOM + PURPOSE + RETRY] = {hx_random(0, 0, 0, 0, 0, 0).x};
    int count = 1;
    for (int argument = 0; argument < 6; argument++) {
        for (int bit = 0; bit < widths[argument]; bit++) {
            uint64_t a[6] = {0};
            a[argument] = (uint64_t)1 << bit;
            seen[count] = hx_random(a[0], a[1], (int64_t)a[2], a[3], a[4], a[5]).x;
            for (int earlier = 0; earlier < count; earlier++)
                assert_int_not_equal(seen[earlier], seen[count]);
            count++;
        }
    }
}

static void uniforms_avoid_both_ends(void **state) {
    (void)state;
    assert_near(hx_uniform(0), ldexp(1, -24), 0);
    assert_near(hx_uniform(UINT32_MAX), 1 - ldexp(1, -24), 0);
    assert_true(hx_uniform_double(0) > 0 && hx_uniform_double(UINT32_MAX) < 1);
}

static void gaussians_are_normal_and_independent(void **state) {
    (void)state;
    enum { DRAWS = 100000 };
    double sums[3][4] = {{0}};
    for (uint32_t atom = 0; atom < DRAWS; atom++) {
        const hx_random_block block = hx_random(7, 0, 0, atom, HX_RANDOM_THERMOSTAT, 0);
        const real3 draw = hx_gaussian3(block);
        const double g[3] = {draw.x, draw.y, draw.z};
        const double radius = sqrt(-2 * log(ldexp((block.z >> 9) + 0.5, -23)));
        assert_near(g[2], -radius * cos(2 * HX_PI * ldexp((block.w >> 9) + 0.5, -23)), 40 * HX_EPSILON);
        for (int k = 0; k < 3; k++) {
            sums[k][0] += g[k];
            sums[k][1] += g[k] * g[k];
            sums[k][2] += pow(g[k], 4);
            sums[k][3] += g[k] * g[(k + 1) % 3];
        }
    }
    const double means[4] = {0, 1, 3, 0}, variances[4] = {1, 2, 96, 1};
    for (int k = 0; k < 3; k++)
        for (int moment = 0; moment < 4; moment++)
            assert_near(sums[k][moment] / DRAWS, means[moment], 4 * sqrt(variances[moment] / DRAWS));
}

int run_random_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_matches_random123),
        cmocka_unit_test(every_bit_of_every_argument_has_its_own_place),
        cmocka_unit_test(uniforms_avoid_both_ends),
        cmocka_unit_test(gaussians_are_normal_and_independent),
    };
    return cmocka_run_group_tests_name("random", tests, NULL, NULL);
}
