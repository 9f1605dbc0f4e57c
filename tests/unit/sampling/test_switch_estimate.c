/* The error bar of switches, over many runs of made-up work. Gaussian work obeys Crooks's relation if its mean lies
 * half its variance above the free energy. */
#include "check.h"
#include "physics/random.h"
#include "sampling/switching/estimate.h"

#include <string.h>

enum { RUNS = 100, SWITCHES = 200 };
static const double EXACT = 7;
static const hx_switch_protocol PROTOCOL = {.duration = 3, .spacing = 2};

typedef struct {
    double spread; /* of the work, in kT */
    double memory; /* the correlation of one switch's work with the next's */
    double offset; /* of the first forward switches, which came before equilibrium */
} work_model;

static hx_samples draw_samples(work_model model, uint64_t seed, int64_t switches) {
    const int64_t count = (switches - 1) * PROTOCOL.spacing + PROTOCOL.duration + 2;
    hx_samples samples = hx_samples_empty(2, 2, 2);
    assert_ok(hx_samples_add_series(&samples, HX_WORK_SERIES, sizeof(double[2]), &error));
    assert_ok(hx_samples_reserve(&samples, count, &error));
    double(*work)[2] = samples.series[0].data, noise[2] = {0};
    for (int64_t i = 0; i < 2 * count; i++) {
        samples.states[i] = (int32_t)(i % 2);
        work[i / 2][i % 2] = NAN;
    }
    for (int64_t i = 0; i < 2 * switches; i++) {
        const int64_t n = i / 2, end = i % 2;
        const double memory = n == 0 ? 0 : model.memory;
        const double fresh = hx_gaussian3(hx_random(seed, (uint32_t)end, n, 0, HX_RANDOM_THERMOSTAT, 0)).x;
        noise[end] = memory * noise[end] + sqrt(1 - memory * memory) * fresh;
        work[n * PROTOCOL.spacing + PROTOCOL.duration + 1][end] =
            (end ? -EXACT : EXACT + (n < 30) * model.offset) + model.spread * (model.spread / 2 + noise[end]);
    }
    samples.count = count;
    return samples;
}

static hx_switch_counts estimate_from(hx_samples samples, hx_estimate *estimate) {
    hx_sample_source source = hx_sample_source_of(&samples);
    const hx_estimate_options options = {.finds_equilibration = true, .allows_for_slow_modes = true};
    hx_switch_counts counts;
    assert_ok(hx_estimate_from_switches(&source, &PROTOCOL, &options, estimate, &counts, &error));
    hx_samples_close(&samples);
    return counts;
}

static bool warns(const hx_estimate *estimate, const char *words) {
    for (int i = 0; i < estimate->warning_count; i++)
        if (strstr(estimate->warnings[i], words))
            return true;
    return false;
}

typedef struct {
    int covered; /* by two errors */
    int warned;  /* of poor overlap */
    double rms_miss, rms_error;
} coverage;

static coverage cover(work_model model) {
    coverage found = {0};
    for (uint64_t seed = 0; seed < RUNS; seed++) {
        hx_estimate estimate;
        estimate_from(draw_samples(model, seed, SWITCHES), &estimate);
        const double miss = estimate.free_energies[1] - EXACT;
        found.covered += fabs(miss) < 2 * estimate.errors[1];
        found.warned += warns(&estimate, "barely overlaps");
        found.rms_miss = hypot(found.rms_miss, miss / sqrt(RUNS));
        found.rms_error = hypot(found.rms_error, estimate.errors[1] / sqrt(RUNS));
        hx_estimate_close(&estimate);
    }
    print_message("%d covered, %d warned; rms miss %.3f, error %.3f\n", found.covered, found.warned, found.rms_miss,
                  found.rms_error);
    return found;
}

static void independent_switches_get_about_their_true_error(void **unused) {
    (void)unused;
    const coverage found = cover((work_model){.spread = 2});
    assert_in_range(found.covered, 90, RUNS);
    assert_true(found.rms_error < 1.6 * found.rms_miss);
    assert_int_equal(found.warned, 0);
}

/* Bennett's own formula would give a third of the true error. */
static void correlated_switches_get_a_wider_one(void **unused) {
    (void)unused;
    const coverage found = cover((work_model){.spread = 2, .memory = 0.85});
    assert_in_range(found.covered, 88, RUNS);
    assert_true(found.rms_error < 1.6 * found.rms_miss);
}

static void poor_overlap_shows(void **unused) {
    (void)unused;
    for (int spread = 5; spread <= 9; spread += 2) {
        const coverage found = cover((work_model){.spread = spread});
        assert_in_range(found.covered, 90, RUNS);
        assert_int_equal(found.warned, RUNS);
    }
}

static void switches_from_before_equilibrium_are_dropped(void **unused) {
    (void)unused;
    hx_estimate estimate;
    const hx_switch_counts counts =
        estimate_from(draw_samples((work_model){.spread = 1, .offset = 6}, 1, SWITCHES), &estimate);
    assert_int_equal(counts.ended, SWITCHES);
    assert_in_range(counts.ended - counts.used, 30, 60);
    assert_int_equal(estimate.dropped_samples, (counts.ended - counts.used) * PROTOCOL.spacing);
    assert_near(estimate.free_energies[1], EXACT, 0.2);
    hx_estimate_close(&estimate);
}

static void switches_that_start_in_the_samples_left_out_are_dropped(void **unused) {
    (void)unused;
    hx_samples samples = draw_samples((work_model){.spread = 1, .offset = 6}, 1, SWITCHES);
    hx_sample_source source = hx_sample_source_of(&samples);
    const hx_estimate_options options = {.left_out = 30 * PROTOCOL.spacing - 1};
    hx_estimate estimate;
    hx_switch_counts counts;
    assert_ok(hx_estimate_from_switches(&source, &PROTOCOL, &options, &estimate, &counts, &error));
    assert_int_equal(counts.used, SWITCHES - 30);
    assert_int_equal(estimate.dropped_samples, 30 * PROTOCOL.spacing);
    assert_near(estimate.free_energies[1], EXACT, 0.2);
    hx_estimate_close(&estimate);
    hx_samples_close(&samples);
}

static void there_is_no_estimate_before_a_switch_has_ended(void **unused) {
    (void)unused;
    hx_samples samples = draw_samples((work_model){.spread = 1}, 1, 1);
    samples.count--;
    hx_estimate estimate;
    assert_int_equal(estimate_from(samples, &estimate).ended, 0);
    assert_true(isnan(estimate.free_energies[1]) && warns(&estimate, "no switch has ended yet"));
    hx_estimate_close(&estimate);
}

static void one_switch_each_way_gives_no_error_bar(void **unused) {
    (void)unused;
    hx_estimate estimate;
    assert_int_equal(estimate_from(draw_samples((work_model){.spread = 0.1}, 1, 1), &estimate).used, 1);
    assert_near(estimate.free_energies[1], EXACT, 0.3);
    assert_true(isinf(estimate.errors[1]));
    hx_estimate_close(&estimate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(independent_switches_get_about_their_true_error),
        cmocka_unit_test(correlated_switches_get_a_wider_one),
        cmocka_unit_test(poor_overlap_shows),
        cmocka_unit_test(switches_from_before_equilibrium_are_dropped),
        cmocka_unit_test(switches_that_start_in_the_samples_left_out_are_dropped),
        cmocka_unit_test(there_is_no_estimate_before_a_switch_has_ended),
        cmocka_unit_test(one_switch_each_way_gives_no_error_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
