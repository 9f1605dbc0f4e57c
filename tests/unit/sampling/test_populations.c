/* Which slow motions are named as not converged, and which are not. */
#include "check.h"
#include "hidden_mode.h"
#include "sampling/estimators/estimate.h"
#include "sampling/walker_series.h"

#include <string.h>

static const hidden_mode_ladder BRISK = {
    .state_count = 5, .iterations = 600, .spacing = 0.5, .gap = -2, .tilt = 4, .flip_rate = 0.4, .has_angles = true};

/* Closes the samples. */
static hx_estimate estimate_of(hx_samples samples, const hx_slow_motion *motion) {
    const hx_estimate_options options = {.allows_for_slow_modes = true, .motions = motion};
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(&samples, &options, &estimate, &error));
    hx_samples_close(&samples);
    return estimate;
}

static hx_estimate estimate_ladder(const hidden_mode_ladder *ladder) {
    return estimate_of(hidden_mode_samples(ladder, NULL), &HIDDEN_MODE_MOTION);
}

/* Closes the estimate. */
static void assert_verdict(hx_estimate estimate, hx_motion_verdict verdict, const char *words) {
    assert_int_equal(estimate.populations.of_motion[0].verdict, verdict);
    int named = 0;
    for (int i = 0; i < estimate.warning_count; i++)
        named += strstr(estimate.warnings[i], "torsion of atoms 4-6-8-14 has not converged in state") &&
                 strstr(estimate.warnings[i], words);
    assert_int_equal(named, verdict != HX_MOTION_CONVERGED);
    hx_estimate_close(&estimate);
}

static float *angles_at(const hx_samples *samples, int64_t n) {
    return hx_series_row(hx_samples_find(samples, HX_MOTION_ANGLES_SERIES), n);
}

static void populations_are_boltzmanns_and_raise_no_alarm(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = BRISK;
    ladder.repeats = 2;
    ladder.twin_count = 3;
    for (ladder.seed = 0; ladder.seed < 10; ladder.seed++) {
        hx_estimate estimate = estimate_ladder(&ladder);
        const hx_motion_populations *found = &estimate.populations.of_motion[0];
        for (int32_t state = 0; state < 5; state++) {
            assert_near(found->pooled[2 * state + 1], hidden_mode_share(&ladder, state), 0.08);
            assert_near(found->by_state[2 * state] + found->by_state[2 * (5 + state)], 2 * found->pooled[2 * state],
                        1e-12);
        }
        assert_true(hx_estimate_is_within(&estimate, 5, 1));
        assert_verdict(estimate, HX_MOTION_CONVERGED, "");
    }
}

static void transitions_are_the_flips_that_were_made(void **unused) {
    (void)unused;
    int64_t flips = 0;
    hx_estimate estimate = estimate_of(hidden_mode_samples(&BRISK, &flips), &HIDDEN_MODE_MOTION);
    assert_int_equal(estimate.populations.of_motion[0].transitions, flips);
    hx_estimate_close(&estimate);
}

static void swaps_with_twins_are_no_transitions(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = BRISK;
    ladder.twin_count = 5;
    ladder.flip_rate = 0;
    hx_estimate estimate = estimate_ladder(&ladder);
    assert_int_equal(estimate.populations.of_motion[0].transitions, 0);
    assert_true(estimate.errors[4] > 1);
    assert_false(hx_estimate_is_within(&estimate, 5, 1e9));
    assert_verdict(estimate, HX_MOTION_FEW_TRANSITIONS, "never entered or left");
}

static void wavering_on_a_barrier_is_no_transition(void **unused) {
    (void)unused;
    hx_samples samples = hidden_mode_samples(&BRISK, NULL);
    for (int64_t n = 0; n < samples.count; n++)
        for (int walker = 0; walker < 5; walker++)
            angles_at(&samples, n)[walker] = (float[]){1.5F, 0.1F, -0.1F, 3.1F, -3.1F}[(n + walker) % 5];
    hx_estimate estimate = estimate_of(samples, &HIDDEN_MODE_MOTION);
    assert_int_equal(estimate.populations.of_motion[0].transitions, 0);
    hx_estimate_close(&estimate);
}

static void a_well_may_wrap_through_pi(void **unused) {
    (void)unused;
    hx_slow_motion turned = HIDDEN_MODE_MOTION;
    turned.wells[0].from = turned.wells[1].to = 2.5;
    hx_estimate estimate = estimate_of(hidden_mode_samples(&BRISK, NULL), &turned);
    assert_near(estimate.populations.of_motion[0].pooled[1], hidden_mode_share(&BRISK, 0), 0.06);
    assert_verdict(estimate, HX_MOTION_CONVERGED, "");
}

static void a_frozen_motion_that_the_ladder_ignores_is_not_named(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = BRISK;
    ladder.gap = ladder.tilt = ladder.flip_rate = 0;
    assert_verdict(estimate_ladder(&ladder), HX_MOTION_CONVERGED, "");
}

static void a_nearly_empty_well_is_not_named(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = BRISK;
    ladder.gap = 4;
    ladder.flip_rate = 0.15;
    for (ladder.seed = 0; ladder.seed < 10; ladder.seed++)
        assert_verdict(estimate_ladder(&ladder), HX_MOTION_CONVERGED, "");
}

static void an_unseen_well_is_named_if_the_scout_says_that_it_matters(void **unused) {
    (void)unused;
    hidden_mode_ladder ladder = BRISK;
    ladder.gap = 50;
    hx_slow_motion motion = HIDDEN_MODE_MOTION;
    motion.wells[1].most_share = 0.05;
    assert_verdict(estimate_of(hidden_mode_samples(&ladder, NULL), &motion), HX_MOTION_CONVERGED, "");
    motion.wells[1].most_share = 0.9;
    motion.wells[1].fullest_state = 3;
    assert_verdict(estimate_of(hidden_mode_samples(&ladder, NULL), &motion), HX_MOTION_WELL_UNSEEN,
                   "state 3, where its well 1 was never visited");
}

/* From sample `first` on, three of one repeat's walkers stay in well 1. The others go on flipping. */
static hx_estimate estimate_with_trap(int32_t repeats, int64_t first) {
    hidden_mode_ladder ladder = BRISK;
    ladder.repeats = repeats;
    hx_samples samples = hidden_mode_samples(&ladder, NULL);
    for (int64_t n = first; n < samples.count; n++)
        for (int walker = 0; walker < 3; walker++)
            angles_at(&samples, n)[walker] = 1.5F;
    return estimate_of(samples, &HIDDEN_MODE_MOTION);
}

static void halves_and_repeats_that_differ_are_named(void **unused) {
    (void)unused;
    hx_estimate estimate = estimate_with_trap(1, BRISK.iterations / 2);
    const double *over_time = estimate.populations.of_motion[0].by_period;
    assert_true(over_time[2 * (HX_POPULATION_PERIODS - 1) + 1] >= 0.6);
    assert_verdict(estimate, HX_MOTION_HALVES_DIFFER, "in the first half");
    assert_verdict(estimate_with_trap(2, 0), HX_MOTION_REPEATS_DIFFER, "in one repeat");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(populations_are_boltzmanns_and_raise_no_alarm),
        cmocka_unit_test(transitions_are_the_flips_that_were_made),
        cmocka_unit_test(swaps_with_twins_are_no_transitions),
        cmocka_unit_test(wavering_on_a_barrier_is_no_transition),
        cmocka_unit_test(a_well_may_wrap_through_pi),
        cmocka_unit_test(a_frozen_motion_that_the_ladder_ignores_is_not_named),
        cmocka_unit_test(a_nearly_empty_well_is_not_named),
        cmocka_unit_test(an_unseen_well_is_named_if_the_scout_says_that_it_matters),
        cmocka_unit_test(halves_and_repeats_that_differ_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
