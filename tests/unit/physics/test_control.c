/* The barostat and the minimiser, on problems with known answers. */
#include "physics/barostat.h"
#include "physics/fire.h"
#include "suite.h"

static void ideal_gas_has_the_exact_mean_volume(void **state) {
    (void)state;
    enum { MOLECULES = 20, WARM_UP = 2000, MOVES = 200000 };
    const double pressure = 100, temperature = 300;
    double volume = 1, tuned_step = 0, sum = 0;
    int32_t attempted = 0, accepted = 0;
    for (int step = -WARM_UP; step < MOVES; step++) {
        const hx_random_block random = hx_random(3, 0, step + WARM_UP, 0, HX_RANDOM_BAROSTAT, 0);
        const int axes = 1 + (int)(random.z % HX_AXES_ALL);
        const hx_volume_move move = hx_volume_propose(axes, volume, hx_volume_step(tuned_step, volume), random);
        const bool accept = hx_volume_accept(&move, 0, pressure, temperature, MOLECULES, random);
        if (step < 0)
            hx_volume_adapt(&move, accept, &tuned_step, &attempted, &accepted);
        volume *= accept ? move.scale_x * move.scale_y * move.scale_z : 1;
        sum += step >= 0 ? volume : 0;
    }
    const double expected = (MOLECULES + 1) * HX_BOLTZMANN * temperature / (pressure * HX_BAR_NM3_IN_KJ_MOL);
    assert_near(sum / MOVES, expected, 0.01 * expected);
    assert_true(tuned_step > 0.1 * expected);
}

static void impossible_volume_moves_are_rejected(void **state) {
    (void)state;
    const hx_random_block shrink = {0, 0, 0, 0};
    const hx_volume_move small = hx_volume_propose(HX_AXES_ALL, 10, 0.1, shrink);
    assert_true(hx_volume_accept(&small, 0, 1, 300, 10, shrink));
    assert_false(hx_volume_accept(&small, INFINITY, 1, 300, 10, shrink));
    assert_false(hx_volume_accept(&small, NAN, 1, 300, 10, shrink));
    const hx_volume_move inverted = hx_volume_propose(HX_AXES_ALL, 10, 20, shrink);
    assert_near(inverted.scale_x, 1, 0);
    assert_false(hx_volume_accept(&inverted, -1e9, 1, 300, 10, shrink));
}

static void volume_steps_shrink_after_ten_rejections(void **state) {
    (void)state;
    const hx_volume_move move = {.volume = 110};
    double tuned_step = 0;
    int32_t attempted = 0, accepted = 0;
    for (int i = 0; i < 10; i++)
        hx_volume_adapt(&move, i < 2, &tuned_step, &attempted, &accepted);
    assert_near(tuned_step, 1, 1e-12);
    assert_int_equal(attempted + accepted, 0);
}

static void fire_parts_two_atoms_at_one_point(void **state) {
    (void)state;
    real3 x[2] = {{0, 0, 0}, {0, 0, 0}}, v[2] = {{0, 0, 0}, {0, 0, 0}}, a[2];
    hx_fire fire = hx_fire_begin((real)0.001, 1000, 2);
    while (!fire.done) {
        hx_fire_sums sums = {0};
        const real r2 = hx_norm2(hx_sub(x[0], x[1])), ratio6 = hx_pow((real)0.09 / r2, 3);
        for (int i = 0; i < 2; i++) {
            const real3 force = hx_scale(hx_sub(x[i], x[1 - i]), 24 * ratio6 * (2 * ratio6 - 1) / r2);
            sums.overflowed |= hx_fire_size(force) >= HX_FIRE_OVERFLOW;
            a[i] = hx_fire_acceleration(force, hx_fire_size(force), (real)0.1);
            hx_fire_add(&sums, a[i], v[i], 10);
        }
        hx_fire_advance(&fire, &sums);
        for (int i = 0; i < 2 && !fire.done; i++) {
            const real3 move = hx_fire_move(&fire, a[i], i, &v[i]);
            const real limit = hx_fire_limit(hx_fire_size(move));
            x[i] = hx_add_scaled(x[i], move, limit);
            v[i] = hx_scale(v[i], limit);
        }
    }
    assert_true(fire.rms_force <= (real)0.001);
    assert_near(hx_sqrt(hx_norm2(hx_sub(x[0], x[1]))), 0.3 * pow(2, 1.0 / 6), 1e-5);
}

int run_control_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ideal_gas_has_the_exact_mean_volume),
        cmocka_unit_test(impossible_volume_moves_are_rejected),
        cmocka_unit_test(volume_steps_shrink_after_ten_rejections),
        cmocka_unit_test(fire_parts_two_atoms_at_one_point),
    };
    return cmocka_run_group_tests_name("control", tests, NULL, NULL);
}
