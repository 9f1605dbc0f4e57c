/* Spacing on paths whose overlaps are known exactly: Gaussians of one width, centred at centre(position). */
#include "check.h"
#include "physics/random.h"
#include "sampling/samplers/spacing.h"

typedef struct {
    double (*centre)(double position);
    int32_t corner_count;
    hx_spacing_goal goal;
    double noise; /* of a measured distance, as a part of it */
    uint64_t seed;
} path;

/* The mean of 2 p q / (p + q)^2 under an even mixture of the two. */
static double exact_overlap(double distance) {
    double sum = 0;
    for (int i = -100; i <= 100 && distance < 30; i++) {
        const double p = exp(-pow(0.2 * i - distance / 2, 2) / 2);
        const double q = exp(-pow(0.2 * i + distance / 2, 2) / 2);
        sum += 2 * p * q / (p + q);
    }
    return fmin(1, sum * 0.2 / sqrt(2 * M_PI));
}

static hx_spacing search(const path *along, int *rounds) {
    hx_spacing spacing = hx_spacing_of_corners(along->corner_count);
    *rounds = 0;
    do {
        assert_true(hx_spacing_is_valid(&spacing, along->corner_count, &along->goal));
        assert_true(++*rounds < 50);
        for (int32_t i = 0; i + 1 < spacing.count; i++) {
            hx_rung *rung = &spacing.rungs[i];
            const double error = along->noise * hx_gaussian3(hx_random(along->seed, 0, *rounds, i, 0, 0)).x;
            if (isnan(rung->overlap))
                rung->overlap =
                    exact_overlap((1 + error) * fabs(along->centre(rung[1].position) - along->centre(rung->position)));
        }
    } while (hx_spacing_refine(&spacing, &along->goal));
    return spacing;
}

static double least_overlap(const hx_spacing *spacing) {
    double least = 1;
    for (int32_t i = 0; i < spacing->count; i++)
        least = fmin(least, spacing->rungs[i].overlap);
    return least;
}

static double straight(double position) {
    return 8.4 * position;
}

static double steep_at_first(double position) {
    return 1.5 * log(1e-4 + position);
}

/* 4.5 long up to the corner, then nothing, then 1.8. */
static double bent(double position) {
    return position < 1 ? 4.5 * position * position : 4.5 + 1.8 * fmax(position - 2, 0);
}

static double broken(double position) {
    return 2 * position + (position > 0.3 ? 100 : 0);
}

static void lengths_are_distances(void **unused) {
    (void)unused;
    for (int i = 0; i < 12; i++)
        assert_near(hx_overlap_length(exact_overlap(0.5 * i)), 0.5 * i, 1e-4);
}

static void a_straight_path_gets_the_fewest_even_rungs(void **unused) {
    (void)unused;
    int rounds = 0;
    const hx_spacing spacing = search(&(path){straight, 2, {exact_overlap(1), 48, 10000}, 0, 0}, &rounds);
    assert_int_equal(spacing.count, 10);
    assert_int_equal(rounds, 6); /* the ends, four halvings and the respacing */
    for (int32_t i = 0; i < spacing.count; i++)
        assert_near(spacing.rungs[i].position, i / 9.0, 0.003);
}

static void rungs_crowd_where_the_path_is_steep(void **unused) {
    (void)unused;
    int rounds = 0;
    const hx_spacing spacing = search(&(path){steep_at_first, 2, {exact_overlap(1), 48, 10000}, 0, 0}, &rounds);
    assert_true(least_overlap(&spacing) >= exact_overlap(1));
    assert_in_range(spacing.count, 15, 16); /* the path is 13.8 long */
    assert_true(spacing.rungs[1].position < 1e-4);
}

static void corners_stay(void **unused) {
    (void)unused;
    int rounds = 0;
    const hx_spacing spacing = search(&(path){bent, 4, {exact_overlap(1), 48, 10000}, 0, 0}, &rounds);
    assert_int_equal(spacing.count, 5 + 1 + 2 + 1);
    assert_true(spacing.rungs[5].position == 1 && spacing.rungs[6].position == 2);
    assert_true(least_overlap(&spacing) >= exact_overlap(1));
}

static void too_few_rungs_are_spread_evenly(void **unused) {
    (void)unused;
    int rounds = 0;
    const hx_spacing spacing = search(&(path){bent, 4, {0.95, 7, 10000}, 0, 0}, &rounds);
    assert_int_equal(spacing.count, 7);
    assert_near(least_overlap(&spacing), exact_overlap(1.5), 0.03); /* 3, 1 and 2 pairs */
}

static void a_jump_is_found_and_costs_two_rungs(void **unused) {
    (void)unused;
    int rounds = 0;
    const path along = {broken, 2, {exact_overlap(1), 48, 10000}, 0, 0};
    const hx_spacing spacing = search(&along, &rounds);
    assert_int_equal(spacing.count, 5);
    for (int32_t i = 0; i < 4; i++)
        assert_int_equal(hx_spacing_jumps(&spacing, i, &along.goal), i == 1);
    assert_near(spacing.rungs[1].position, 0.3, 1e-6);
}

static void noise_costs_few_rungs(void **unused) {
    (void)unused;
    enum { SEEDS = 20 };
    double rungs = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        int rounds = 0;
        const hx_spacing spacing = search(&(path){straight, 2, {exact_overlap(1), 48, 200}, 0.05, seed}, &rounds);
        assert_true(least_overlap(&spacing) >= exact_overlap(1));
        assert_in_range(spacing.count, 10, 13);
        rungs += spacing.count;
    }
    assert_true(rungs / SEEDS < 11.5);
}

static void spacings_that_cannot_be_are_refused(void **unused) {
    (void)unused;
    const hx_spacing_goal goal = {0.5, 4, 100};
    const hx_spacing good = {3, 0, {{0, NAN}, {1, 0.7}, {2, 1}}};
    const hx_spacing bad[] = {
        {3, 0, {{0, 0.2}, {1, 0.7}, {2, 1}}},
        {3, 0, {{0, NAN}, {1.5, 0.7}, {2, 1}}},
        {3, 0, {{0, NAN}, {NAN, 0.7}, {2, 1}}},
        {3, 0, {{0, NAN}, {1, 7}, {2, 1}}},
        {3, -1, {{0, NAN}, {1, 0.7}, {2, 1}}},
        {1 << 30, 0, {{0, NAN}, {1, 0.7}, {2, 1}}},
        {2, 0, {{0, NAN}, {1, 1}}},
    };
    assert_true(hx_spacing_is_valid(&good, 3, &goal));
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(hx_spacing_is_valid(&bad[i], 3, &goal));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_are_distances),
        cmocka_unit_test(a_straight_path_gets_the_fewest_even_rungs),
        cmocka_unit_test(rungs_crowd_where_the_path_is_steep),
        cmocka_unit_test(corners_stay),
        cmocka_unit_test(too_few_rungs_are_spread_evenly),
        cmocka_unit_test(a_jump_is_found_and_costs_two_rungs),
        cmocka_unit_test(noise_costs_few_rungs),
        cmocka_unit_test(spacings_that_cannot_be_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
