/* A constrained move is right if it has the right lengths, and its impulses add up to no force and no torque. */
#include "physics/settle.h"
#include "physics/shake.h"
#include "suite.h"

static const real leg = (real)0.09572, base = (real)0.15139;

static real3 unit(real3 vector) {
    return hx_scale(vector, hx_rsqrt(hx_norm2(vector)));
}

static double length_after(real3 offset, real3 tail_move, real3 tail_fix, real3 head_move, real3 head_fix) {
    const double x = (double)offset.x + head_move.x + head_fix.x - tail_move.x - tail_fix.x;
    const double y = (double)offset.y + head_move.y + head_fix.y - tail_move.y - tail_fix.y;
    const double z = (double)offset.z + head_move.z + head_fix.z - tail_move.z - tail_fix.z;
    return sqrt(x * x + y * y + z * z);
}

static void assert_internal(int count, const real *masses, const real3 *offsets, const real3 *changes, double allowed) {
    real3 force = hx_scale(changes[0], masses[0]), torque = {0, 0, 0};
    for (int k = 1; k < count; k++) {
        force = hx_add_scaled(force, changes[k], masses[k]);
        torque = hx_add_scaled(torque, hx_cross(offsets[k - 1], changes[k]), masses[k]);
    }
    assert_near(hx_sqrt(hx_norm2(force)), 0, allowed);
    assert_near(hx_sqrt(hx_norm2(torque)), 0, 0.1 * allowed);
}

static void random_water(real3 offsets[2]) {
    const real3 up = unit(next_vector(1)), side = unit(hx_cross(up, next_vector(1)));
    const real3 middle = hx_scale(up, hx_sqrt(leg * leg - base * base / 4));
    offsets[0] = hx_add_scaled(middle, side, base / 2);
    offsets[1] = hx_add_scaled(middle, side, -base / 2);
}

static void settle_restores_the_shape(void **state) {
    (void)state;
    for (int trial = 0; trial < 3000; trial++) {
        const real leg_mass = trial % 2 ? 1 : 4, masses[3] = {18 - 2 * leg_mass, leg_mass, leg_mass};
        const hx_water_shape shape = hx_water_shape_make(masses[0], leg_mass, leg, base);
        const real3 moves[3] = {next_vector((real)0.002), next_vector((real)0.007), next_vector((real)0.007)};
        real3 offsets[2], fixes[3];
        random_water(offsets);
        assert_true(hx_settle_moves(&shape, offsets, moves, fixes));
        for (int k = 1; k <= 2; k++)
            assert_near(length_after(offsets[k - 1], moves[0], fixes[0], moves[k], fixes[k]) / leg, 1, 8 * HX_EPSILON);
        assert_near(length_after(hx_sub(offsets[1], offsets[0]), moves[1], fixes[1], moves[2], fixes[2]) / base, 1,
                    8 * HX_EPSILON);
        assert_internal(3, masses, offsets, fixes, 4 * HX_EPSILON);
    }
}

static void settle_stops_the_sides_changing(void **state) {
    (void)state;
    const real masses[3] = {16, 1, 1};
    const hx_water_shape shape = hx_water_shape_make(16, 1, leg, base);
    for (int trial = 0; trial < 300; trial++) {
        const real3 before[3] = {next_vector(1), next_vector(1), next_vector(1)};
        real3 offsets[2], v[3] = {before[0], before[1], before[2]};
        random_water(offsets);
        hx_settle_velocities(&shape, offsets, v);
        assert_near(hx_dot(offsets[0], hx_sub(v[1], v[0])), 0, 3 * HX_EPSILON);
        assert_near(hx_dot(offsets[1], hx_sub(v[2], v[0])), 0, 3 * HX_EPSILON);
        assert_near(hx_dot(hx_sub(offsets[1], offsets[0]), hx_sub(v[2], v[1])), 0, 3 * HX_EPSILON);
        const real3 changes[3] = {hx_sub(v[0], before[0]), hx_sub(v[1], before[1]), hx_sub(v[2], before[2])};
        assert_internal(3, masses, offsets, changes, 50 * HX_EPSILON);
    }
}

/* The centre is as light as hydrogen mass repartitioning ever leaves it, which couples the arms most. */
static const real shake_cluster_masses[5] = {3, 4, 3, 2, 1};

static hx_shake_shape random_shake_cluster(int arm_count, real3 offsets[4]) {
    const real3 corners[4] = {{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}};
    hx_shake_shape shape = {{1 / shake_cluster_masses[0]}, {0}};
    for (int k = 0; k < 4; k++) {
        shape.inverse_masses[k + 1] = k < arm_count ? 1 / shake_cluster_masses[k + 1] : 0;
        shape.lengths[k] = k < arm_count ? (real)(0.1 + 0.01 * k) : 0;
        offsets[k] = hx_scale(unit(hx_add(corners[k], next_vector((real)0.2))), shape.lengths[k]);
    }
    return shape;
}

static void shake_reaches_its_tolerance(void **state) {
    (void)state;
    const real tolerance = sizeof(real) == 4 ? (real)1e-6 : (real)1e-13;
    for (int trial = 0; trial < 4000; trial++) {
        const int arm_count = 1 + trial % 4;
        real3 offsets[4], moves[5], fixes[5];
        const hx_shake_shape shape = random_shake_cluster(arm_count, offsets);
        for (int k = 0; k < 5; k++)
            moves[k] = next_vector((real)0.006);
        assert_true(hx_shake_moves(&shape, offsets, moves, 0, fixes)); /* as fine as rounding allows */
        assert_true(hx_shake_moves(&shape, offsets, moves, tolerance, fixes));
        for (int k = 0; k < arm_count; k++)
            assert_near(length_after(offsets[k], moves[0], fixes[0], moves[k + 1], fixes[k + 1]) / shape.lengths[k], 1,
                        tolerance + HX_EPSILON);
        assert_internal(arm_count + 1, shake_cluster_masses, offsets, fixes, HX_EPSILON);
    }
}

static void shake_stops_the_arms_changing(void **state) {
    (void)state;
    for (int trial = 0; trial < 400; trial++) {
        const int arm_count = 1 + trial % 4;
        real3 offsets[4], before[5], v[5];
        const hx_shake_shape shape = random_shake_cluster(arm_count, offsets);
        for (int k = 0; k < 5; k++)
            v[k] = before[k] = next_vector(1);
        hx_shake_velocities(&shape, offsets, v);
        for (int k = 0; k < arm_count; k++)
            assert_near(hx_dot(offsets[k], hx_sub(v[k + 1], v[0])), 0, 2 * HX_EPSILON);
        for (int k = 0; k < 5; k++)
            v[k] = hx_sub(v[k], before[k]);
        assert_internal(arm_count + 1, shake_cluster_masses, offsets, v, 30 * HX_EPSILON);
    }
}

static void impossible_moves_are_reported(void **state) {
    (void)state;
    const hx_water_shape water = hx_water_shape_make(16, 1, leg, base);
    const real3 flat[2] = {{base / 2, (real)0.0586, 0}, {-base / 2, (real)0.0586, 0}};
    const hx_shake_shape shake_cluster = {{1, 1}, {(real)0.1}};
    const real3 arm[4] = {{(real)0.1, 0, 0}};
    real3 moves[5] = {{0, 0, 0}, {0, 0, 1}}, fixes[5];
    assert_false(hx_settle_moves(&water, flat, moves, fixes));
    assert_false(hx_shake_moves(&shake_cluster, arm, moves, (real)1e-5, fixes));
    moves[1].z = NAN;
    assert_false(hx_settle_moves(&water, flat, moves, fixes));
    assert_false(hx_shake_moves(&shake_cluster, arm, moves, (real)1e-5, fixes));
}

int run_constraint_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settle_restores_the_shape),     cmocka_unit_test(settle_stops_the_sides_changing),
        cmocka_unit_test(shake_reaches_its_tolerance),   cmocka_unit_test(shake_stops_the_arms_changing),
        cmocka_unit_test(impossible_moves_are_reported),
    };
    return cmocka_run_group_tests_name("constraints", tests, NULL, NULL);
}
