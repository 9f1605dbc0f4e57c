/* From hills to a profile, and from a profile to a bias, on one torsion whose free energy is known. */
#include "check.h"
#include "physics/random.h"
#include "sampling/scout/flattening.h"
#include "sampling/scout/metadynamics.h"

static const double KT = 2.494;

static const hx_motions one_torsion = {.count = 1, .items = {{HX_MOTION_TORSION, {0, 1, 2, 3, 0, 3}, 1, 0}}};

/* Wells at pi and, 12 kJ/mol higher, at 0. */
static hx_curve amide(double barrier) {
    hx_curve profile;
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        profile.at[point] = barrier / 2 * (1 - cos(2 * hx_curve_angle(point))) + 6 * (1 + cos(hx_curve_angle(point)));
    return profile;
}

static double weight_at(const hx_curve *profile, const hx_curve *bias, int point) {
    return exp(-(profile->at[point] + bias->at[point]) / KT);
}

static double total_weight(const hx_curve *profile, const hx_curve *bias) {
    double total = 0;
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        total += weight_at(profile, bias, point);
    return total;
}

/* The walker is drawn from its equilibrium at each hill. */
static void assert_scouted(double time, double allowed) {
    static hx_metadynamics walker;
    walker = (hx_metadynamics){.planned_hills = (int32_t)(time / HX_HILL_INTERVAL)};
    const hx_curve truth = amide(80);
    for (int hill = 0; hill < walker.planned_hills; hill++) {
        double left =
            hx_uniform_double(hx_random(1, 0, hill, 0, HX_RANDOM_EXCHANGE, 0).x) * total_weight(&truth, walker.bias);
        int point = 0;
        while (point < HX_CURVE_POINTS - 1 && (left -= weight_at(&truth, walker.bias, point)) > 0)
            point++;
        const double angle = hx_curve_angle(point),
                     positions[] = {1, 0, 0, 0, 0, 0, 0, 0, 1, cos(angle), sin(angle), 1};
        hx_metadynamics_add_hills(&walker, &one_torsion, positions, KT);
    }
    const hx_curve found = hx_metadynamics_profile(&walker, &one_torsion, 0);
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        assert_near(found.at[point], truth.at[point], allowed);
}

static void hills_find_the_profile(void **unused) {
    (void)unused;
    assert_scouted(HX_SCOUTING_TIME, 2 * KT);
    assert_scouted(HX_LEAST_SCOUTING_TIME, 4 * KT); /* a quarter of the hills, and twice the noise */
}

static void barriers_go_and_wells_stay(void **unused) {
    (void)unused;
    const hx_curve profile = amide(80), none = {{0}};
    const hx_wells wells = hx_find_wells(&profile);
    assert_int_equal(wells.count, 2);
    assert_near(hx_slowest_barrier(&profile, one_torsion.items), 74, 0.5);
    hx_curve bias;
    hx_flatten(&one_torsion, &profile, KT, 0.6, &bias);
    assert_near(total_weight(&profile, &none) / total_weight(&profile, &bias), 0.6, 0.02);
    for (int well = 0; well < wells.count; well++) {
        assert_near(bias.at[wells.bottoms[well]], 0, 1e-9);
        assert_true(profile.at[wells.tops[well]] + bias.at[wells.tops[well]] < 12 + KT);
    }
}

static void isomers_and_fast_torsions_get_no_bias(void **unused) {
    (void)unused;
    const double barriers[] = {125, 12};
    for (int i = 0; i < 2; i++) {
        const hx_curve profile = amide(barriers[i]);
        hx_curve bias;
        hx_flatten(&one_torsion, &profile, KT, 0.25, &bias);
        assert_false(hx_is_slow(&profile, one_torsion.items, KT));
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            assert_near(bias.at[point], 0, 0);
    }
}

static void relief_frees_a_trapped_replica(void **unused) {
    (void)unused;
    const hx_curve profile = amide(40);
    hx_curve bias;
    hx_flatten(&one_torsion, &profile, KT, 0.5, &bias);
    const double before = hx_curve_value(&bias, HX_PI / 2), elsewhere = hx_curve_value(&bias, -HX_PI / 2);
    for (int sighting = 0; sighting < 40; sighting++)
        hx_relieve_bias(&bias, HX_PI / 2, KT);
    assert_near(hx_curve_value(&bias, HX_PI / 2) - before, 6 * KT, 0.01);
    assert_near(hx_curve_value(&bias, -HX_PI / 2), elsewhere, 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hills_find_the_profile),
        cmocka_unit_test(barriers_go_and_wells_stay),
        cmocka_unit_test(isomers_and_fast_torsions_get_no_bias),
        cmocka_unit_test(relief_frees_a_trapped_replica),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
