/* Whether error bars cover the exact answer, over many seeds of a ladder with a hidden slow mode. */
#include "check.h"
#include "hidden_mode.h"
#include "sampling/estimators/estimate.h"

#include <stdio.h>
#include <stdlib.h>

enum { SEEDS = 100 };

static const hx_estimate_options PLAIN = {0};
static const hx_estimate_options DEFAULT = {
    .finds_equilibration = true, .allows_for_slow_modes = true, .motions = &HIDDEN_MODE_MOTION};

/* The mode flips about 10 times in a run, and moves ΔG by less in a sample than the fast noise does. */
static const hidden_mode_ladder SLOW = {
    .state_count = 6, .iterations = 300, .spacing = 1, .memory = 0.3, .gap = -1, .tilt = 2.5, .flip_rate = 0.012};

/* Means over the seeds. */
typedef struct {
    double within_two, past_four; /* shares of the runs, in standard errors */
    double squared_miss;
    double errors[SEEDS]; /* as stated */
    double dropped;       /* share of the samples */
} coverage;

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_error(coverage found) {
    qsort(found.errors, SEEDS, sizeof(double), compare);
    return found.errors[SEEDS / 2];
}

static void add_run(const hidden_mode_ladder *ladder, const hx_samples *samples, const hx_estimate_options *options,
                    coverage *sums) {
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(samples, options, &estimate, &error));
    const double miss = fabs(estimate.free_energies[ladder->state_count - 1] - hidden_mode_free_energy(ladder));
    const double stated = estimate.errors[ladder->state_count - 1];
    sums->within_two += (miss < 2 * stated) / (double)SEEDS;
    sums->past_four += (miss > 4 * stated) / (double)SEEDS;
    sums->squared_miss += miss * miss / SEEDS;
    sums->errors[ladder->seed] = stated;
    sums->dropped += (double)estimate.dropped_samples / (double)ladder->iterations / SEEDS;
    hx_estimate_close(&estimate);
}

/* Of the default estimate. `plain` may be NULL. */
static coverage cover(const char *name, hidden_mode_ladder ladder, coverage *plain) {
    coverage found = {0};
    double flips = 0;
    for (ladder.seed = 0; ladder.seed < SEEDS; ladder.seed++) {
        int64_t flipped = 0;
        hx_samples samples = hidden_mode_samples(&ladder, &flipped);
        flips += (double)flipped / SEEDS;
        add_run(&ladder, &samples, &DEFAULT, &found);
        if (plain)
            add_run(&ladder, &samples, &PLAIN, plain);
        hx_samples_close(&samples);
    }
    printf("coverage | %s | %.0f flips | %.0f%% within 2 sigma, %.0f%% past 4 | rms miss %.3f, stated %.3f | %.0f%% "
           "dropped\n",
           name, flips, 100 * found.within_two, 100 * found.past_four, sqrt(found.squared_miss), median_error(found),
           100 * found.dropped);
    if (plain)
        printf("    from the autocorrelation alone: %.0f%% and %.0f%% | rms miss %.3f, stated %.3f\n",
               100 * plain->within_two, 100 * plain->past_four, sqrt(plain->squared_miss), median_error(*plain));
    return found;
}

/* A wide error bar would cover too, so it must also be near the true miss. */
static void assert_honest(coverage found) {
    assert_true(found.within_two >= 0.85);
    assert_true(found.past_four < 0.015);
    assert_near(log(sqrt(found.squared_miss) / median_error(found)), 0, log(1.5));
}

static void ten_flips_are_covered_where_autocorrelation_fails(void **unused) {
    (void)unused;
    coverage plain = {0};
    assert_honest(cover("slow mode", SLOW, &plain));
    assert_true(plain.within_two < 0.85);
}

static void walkers_are_followed_through_hidden_states(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = SLOW;
    ladder.twin_count = 4;
    ladder.flip_rate = 0.025;
    assert_honest(cover("flips only in twins", ladder, NULL));
}

static void nearby_states_and_repeats_are_covered(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = SLOW;
    ladder.is_nearby_only = true;
    ladder.repeats = 2;
    ladder.iterations = 150;
    assert_honest(cover("BAR, two repeats", ladder, NULL));
}

static void a_run_in_equilibrium_keeps_its_samples(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = SLOW;
    ladder.flip_rate = 0.1;
    const coverage found = cover("faster mode", ladder, NULL);
    assert_honest(found);
    assert_true(found.dropped < 0.1);
}

static void a_wrong_start_does_not_look_like_a_small_error(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = SLOW;
    ladder.starts_wrong = ladder.has_angles = true;
    ladder.gap = 0;
    ladder.tilt = 6;
    coverage plain = {0};
    const coverage found = cover("wrong start", ladder, &plain);
    assert_honest(found);
    assert_true(found.squared_miss < 0.7 * plain.squared_miss);
    assert_true(plain.dropped == 0);
}

/* Raises the last state's free energy by `offset` in the first samples of one repeat. */
static void spoil(hx_samples *samples, int32_t repeat, int64_t count, double offset) {
    const int32_t states = samples->state_count;
    for (int64_t n = 0; n < count; n++)
        for (int32_t i = 0; i < states * states; i++)
            samples->reduced_energies[(n * samples->replica_count + repeat * states) * states + i] +=
                offset * (i % states) / (states - 1);
}

static void a_brief_transient_is_dropped_whole(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = {.state_count = 6, .iterations = 1000, .spacing = 0.3, .flip_rate = 1};
    for (ladder.seed = 0; ladder.seed < 5; ladder.seed++) {
        hx_samples samples = hidden_mode_samples(&ladder, NULL);
        spoil(&samples, 0, 70, 6);
        hx_estimate estimate;
        assert_ok(hx_estimate_compute(&samples, &DEFAULT, &estimate, &error));
        assert_in_range(estimate.dropped_samples, 70, 200);
        assert_true(estimate.errors[5] < 0.07); /* the noise alone is 0.02, and the transient moves the mean by 0.42 */
        assert_near(estimate.free_energies[5], 0, 0.07);
        assert_int_equal(estimate.warning_count, 0);
        hx_estimate_close(&estimate);
        hx_samples_close(&samples);
    }
}

/* As a pocket that relaxes: too faint for the search in one run, yet the same in all of them. */
static void a_faint_transient_biases_all_runs_unless_it_is_left_out(void **unused) {
    (void)unused;
    enum { RUNS = 40 };
    hidden_mode_ladder ladder = {.state_count = 6, .iterations = 1000, .spacing = 0.3, .flip_rate = 1};
    hx_estimate_options options[] = {DEFAULT, DEFAULT};
    options[1].left_out = 400;
    double mean_misses[2] = {0}; /* in units of the stated error */
    for (ladder.seed = 0; ladder.seed < RUNS; ladder.seed++) {
        hx_samples samples = hidden_mode_samples(&ladder, NULL);
        spoil(&samples, 0, 400, 0.06);
        for (int i = 0; i < 2; i++) {
            hx_estimate estimate;
            assert_ok(hx_estimate_compute(&samples, &options[i], &estimate, &error));
            assert_true(estimate.dropped_samples >= options[i].left_out);
            mean_misses[i] += estimate.free_energies[5] / estimate.errors[5] / RUNS;
            hx_estimate_close(&estimate);
        }
        hx_samples_close(&samples);
    }
    assert_true(mean_misses[0] > 0.5);
    assert_near(mean_misses[1], 0, 2 / sqrt(RUNS));
}

static void repeats_that_disagree_give_the_error_of_students_t(void **unused) {
    (void)unused;
    const hidden_mode_ladder ladder = {
        .state_count = 4, .iterations = 400, .spacing = 0.3, .flip_rate = 1, .repeats = 3};
    hx_samples samples = hidden_mode_samples(&ladder, NULL);
    spoil(&samples, 0, 400, -1);
    spoil(&samples, 2, 400, 1);
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(&samples, &DEFAULT, &estimate, &error));
    for (int repeat = 0; repeat < 3; repeat++)
        assert_near(estimate.repeat_free_energies[4 * repeat + 3], repeat - 1, 0.07);
    const double t = 1.321; /* the 84.13% point for two degrees of freedom */
    assert_near(estimate.free_energies[3], 0, 0.05);
    assert_near(estimate.errors[3], t / sqrt(3), 0.04);
    assert_false(hx_estimate_is_within(&estimate, 4, 0.5));
    hx_estimate_close(&estimate);
    hx_samples_close(&samples);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_flips_are_covered_where_autocorrelation_fails),
        cmocka_unit_test(walkers_are_followed_through_hidden_states),
        cmocka_unit_test(nearby_states_and_repeats_are_covered),
        cmocka_unit_test(a_run_in_equilibrium_keeps_its_samples),
        cmocka_unit_test(a_wrong_start_does_not_look_like_a_small_error),
        cmocka_unit_test(a_brief_transient_is_dropped_whole),
        cmocka_unit_test(a_faint_transient_biases_all_runs_unless_it_is_left_out),
        cmocka_unit_test(repeats_that_disagree_give_the_error_of_students_t),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
