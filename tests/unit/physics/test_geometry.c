#include "physics/geometry.h"
#include "physics/spline.h"
#include "suite.h"

static real measure(int arity, const real3 x[4], real3 gradients[4]) {
    const real3 b01 = hx_sub(x[1], x[0]), b12 = hx_sub(x[2], x[1]), b23 = hx_sub(x[3], x[2]);
    if (arity == 2)
        return hx_distance(b01, gradients);
    return arity == 3 ? hx_angle(b01, b12, gradients) : hx_dihedral(b01, b12, b23, gradients);
}

static void measures_have_known_values(void **state) {
    (void)state;
    const real3 x[4] = {{2, 0, 0}, {0, 0, 0}, {0, 0, 1}, {1, hx_sqrt(3), 5}};
    real3 gradients[4];
    assert_near(measure(2, x, gradients), 2, 4 * HX_EPSILON);
    assert_near(measure(3, x, gradients), HX_PI / 2, 4 * HX_EPSILON);
    assert_near(measure(4, x, gradients), HX_PI / 3, 4 * HX_EPSILON); /* clockwise, seen along 1 -> 2 */
}

static void gradients_match_finite_differences(void **state) {
    (void)state;
    const real step = hx_cbrt(HX_EPSILON);
    for (int trial = 0; trial < 300; trial++) {
        const int arity = 2 + trial % 3, atom = trial / 3 % arity;
        real3 x[4] = {{1, 0, 0}, {0, 0, 0}, {0, 0, 1}, {0, 1, 1}}, gradients[4], unused[4];
        for (int k = 0; k < 4; k++)
            x[k] = hx_add(x[k], next_vector((real)0.15));
        measure(arity, x, gradients);
        const real3 origin = x[atom], direction = next_vector((real)0.5);
        x[atom] = hx_add_scaled(origin, direction, step);
        const real ahead = measure(arity, x, unused);
        x[atom] = hx_add_scaled(origin, direction, -step);
        assert_near(hx_dot(gradients[atom], direction), (ahead - measure(arity, x, unused)) / (2 * step),
                    30 * step * step);
    }
}

static void degenerate_measures_have_zero_gradients(void **state) {
    (void)state;
    const real3 point[4] = {{1, 2, 3}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}};
    const real3 line[4] = {{0, 0, 0}, {1, 1, 0}, {2, 2, 0}, {4, 4, 0}};
    real3 gradients[4];
    for (int arity = 2; arity <= 4; arity++) {
        assert_true(isfinite(measure(arity, point, gradients)));
        for (int k = 0; k < arity; k++)
            assert_near(hx_norm2(gradients[k]), 0, 0);
    }
    assert_near(measure(3, line, gradients), HX_PI, 4 * HX_EPSILON);
    assert_near(hx_norm2(gradients[1]), 0, 0);
    assert_true(isfinite(measure(4, line, gradients)));
    assert_near(hx_norm2(gradients[1]), 0, 0);
}

static void minimum_image_finds_every_close_pair(void **state) {
    (void)state;
    const hx_pbc pbc = hx_pbc_make(3, (real)-1.5, (real)2.5, (real)1.5, (real)1.25, 2);
    for (int trial = 0; trial < 1000; trial++) {
        const real3 close = next_vector((real)0.5), far = next_vector(3);
        const real3 cells = hx_real3(hx_rint(far.x), hx_rint(far.y), hx_rint(far.z));
        const real3 shift = hx_pbc_cartesian(&pbc, cells);
        assert_near3(hx_pbc_fractional(&pbc, shift), cells, 50 * HX_EPSILON);
        if (hx_norm2(close) < (real)0.99)
            assert_near3(hx_minimum_image(&pbc, hx_add(close, shift)), close, 50 * HX_EPSILON);
    }
}

/* By de Boor's recursion. */
static double cardinal_spline(int order, double x) {
    if (order == 1)
        return x > 0 && x <= 1;
    return (x * cardinal_spline(order - 1, x) + (order - x) * cardinal_spline(order - 1, x - 1)) / (order - 1);
}

static void splines_match_the_recursion(void **state) {
    (void)state;
    for (int i = 0; i <= 32; i++) {
        const real t = (real)i / 32;
        real weights[HX_SPLINE_ORDER], derivatives[HX_SPLINE_ORDER];
        hx_spline_weights(t, weights);
        hx_spline_derivatives(t, derivatives);
        for (int k = 0; k < HX_SPLINE_ORDER; k++) {
            const double x = t + 4.0 - k;
            assert_near(weights[k], cardinal_spline(5, x), 2 * HX_EPSILON);
            assert_near(derivatives[k], cardinal_spline(4, x) - cardinal_spline(4, x - 1), 2 * HX_EPSILON);
        }
    }
}

int run_geometry_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measures_have_known_values),
        cmocka_unit_test(gradients_match_finite_differences),
        cmocka_unit_test(degenerate_measures_have_zero_gradients),
        cmocka_unit_test(minimum_image_finds_every_close_pair),
        cmocka_unit_test(splines_match_the_recursion),
    };
    return cmocka_run_group_tests_name("geometry", tests, NULL, NULL);
}
