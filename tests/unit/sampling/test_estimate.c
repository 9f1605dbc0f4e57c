#include "check.h"
#include "harmonic.h"
#include "sampling/estimators/estimate.h"
#include "sampling/estimators/mbar.h"
#include "sampling/estimators/overlap.h"

#include <stdio.h>
#include <string.h>

static const harmonic_ladder EASY = {
    .state_count = 5, .sampled_count = 5, .iterations = 2500, .spacing = 1, .stiffness = 1.3, .exchanges = true};

static const hx_estimate_options DEFAULT = {.finds_equilibration = true, .allows_for_slow_modes = true};

static hx_estimate estimate_of(const hx_samples *samples) {
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(samples, &DEFAULT, &estimate, &error));
    return estimate;
}

static hx_estimate estimate_ladder(const harmonic_ladder *ladder) {
    hx_samples samples = harmonic_samples(ladder);
    const hx_estimate estimate = estimate_of(&samples);
    hx_samples_close(&samples);
    return estimate;
}

static bool warns(const hx_estimate *estimate, const char *words) {
    for (int i = 0; i < estimate->warning_count; i++)
        if (strstr(estimate->warnings[i], words))
            return true;
    return false;
}

static void matches_the_exact_free_energies(void **unused) {
    (void)unused;
    harmonic_ladder ladder = EASY;
    ladder.state_count = 6;
    ladder.spacing = 0.6;
    hx_estimate estimate = estimate_ladder(&ladder);
    assert_true(estimate.converged);
    assert_int_equal(estimate.warning_count, 0);
    for (int32_t k = 0; k < ladder.state_count; k++) {
        assert_true(estimate.errors[k] < 0.1);
        assert_near(estimate.free_energies[k], harmonic_free_energy(&ladder, k), 3.5 * estimate.errors[k]);
        double sum = 0;
        for (int32_t j = 0; j < ladder.state_count; j++)
            sum += estimate.overlap[k * ladder.state_count + j];
        assert_near(sum, 1, 1e-9);
    }
    assert_true(hx_estimate_is_within(&estimate, 5, 0.1));
    assert_false(hx_estimate_is_within(&estimate, 5, 0.01));
    hx_estimate_close(&estimate);
}

/* The spread, over 400 seeds, of the last state's true error divided by its stated one. */
static void check_honesty(const char *name, harmonic_ladder ladder) {
    enum { SEEDS = 400 };
    const int32_t last = ladder.state_count - 1;
    double squares = 0;
    for (ladder.seed = 0; ladder.seed < SEEDS; ladder.seed++) {
        hx_estimate estimate = estimate_ladder(&ladder);
        squares += pow((estimate.free_energies[last] - harmonic_free_energy(&ladder, last)) / estimate.errors[last], 2);
        hx_estimate_close(&estimate);
    }
    const double spread = sqrt(squares / SEEDS);
    printf("honesty | %s | %.3f\n", name, spread);
    assert_true(spread > 0.85 && spread < 1.2);
}

static void error_bars_are_honest(void **unused) {
    (void)unused;
    const harmonic_ladder base = {.state_count = 4, .sampled_count = 4, .spacing = 1.2, .stiffness = 1.3};
    harmonic_ladder ladder = base;
    ladder.iterations = 100;
    check_honesty("100 independent iterations", ladder);
    ladder.iterations = 1000;
    ladder.memory = 0.9;
    check_honesty("1,000 iterations, correlation 0.9, no exchanges", ladder);
    ladder.exchanges = true;
    check_honesty("1,000 iterations, correlation 0.9, exchanges", ladder);
    ladder.sampled_count = 3;
    ladder.spacing = 0.6;
    check_honesty("the same, closer, with the last state unsampled", ladder);
}

static void error_bars_are_honest_with_nearby_states(void **unused) {
    (void)unused;
    harmonic_ladder ladder = {5, 5, .iterations = 100, .spacing = 0.5, .stiffness = 1.5, .nearby = 1};
    check_honesty("nearby states, 100 independent iterations", ladder);
    ladder.iterations = 600;
    ladder.memory = 0.8;
    ladder.exchanges = true;
    check_honesty("nearby states, 600 iterations, correlation 0.8, exchanges", ladder);
}

/* States this close overlap well past their neighbours, so MBAR would miss much that is not there. */
static void nearby_states_give_the_exact_free_energies(void **unused) {
    (void)unused;
    const harmonic_ladder ladder = {12, 12, .iterations = 3000, .spacing = 0.1, .stiffness = 1.3, .nearby = 2};
    hx_estimate estimate = estimate_ladder(&ladder);
    assert_string_equal(estimate.estimator, "bar");
    assert_int_equal(estimate.warning_count, 0);
    assert_near(estimate.effective_samples, 3000, 600);
    for (int32_t k = 0; k < ladder.state_count; k++) {
        assert_true(estimate.errors[k] < 0.03);
        assert_near(estimate.free_energies[k], harmonic_free_energy(&ladder, k), 3.5 * estimate.errors[k]);
        double sum = 0;
        for (int32_t j = 0; j < ladder.state_count; j++)
            sum += estimate.overlap[k * ladder.state_count + j];
        assert_near(sum, 1, 1e-9);
    }
    hx_estimate_close(&estimate);
}

static void a_gap_between_nearby_states_hides_all_beyond(void **unused) {
    (void)unused;
    hx_samples samples = harmonic_samples(&(harmonic_ladder){4, 4, 200, .spacing = 1, .stiffness = 1, .nearby = 1});
    for (double *rows = samples.reduced_energies; rows < samples.reduced_energies + 200 * 16; rows += 16)
        rows[4 + 2] = rows[8 + 1] = INFINITY;
    hx_estimate estimate = estimate_of(&samples);
    assert_true(estimate.errors[1] < 0.1 && isinf(estimate.errors[2]) && isinf(estimate.errors[3]));
    assert_true(warns(&estimate, "ties state 2 to state 0") && warns(&estimate, "states 1 and 2 barely overlap"));
    assert_false(hx_estimate_is_within(&estimate, 4, 1e9));
    hx_estimate_close(&estimate);
    hx_error error;
    samples.reduced_energies[16 + 1] = NAN;
    assert_int_equal(hx_estimate_compute(&samples, NULL, &estimate, &error), HX_BAD_INPUT);
    hx_samples_close(&samples);
}

/* Stopping when the error bar happens to look small could make it too small. */
static void a_run_that_stops_at_an_error_has_that_error(void **unused) {
    (void)unused;
    enum { SEEDS = 200 };
    const double target = 0.2;
    harmonic_ladder ladder = {3, 3, .iterations = 6000, .spacing = 1.5, .stiffness = 1.3, .memory = 0.8};
    double squares = 0;
    for (ladder.seed = 0; ladder.seed < SEEDS; ladder.seed++) {
        hx_samples samples = harmonic_samples(&ladder);
        double miss = 0;
        samples.count = 0;
        for (int64_t aim = 10; aim > samples.count;) {
            assert_in_range(aim, 10, ladder.iterations);
            samples.count = aim;
            hx_estimate estimate = estimate_of(&samples);
            aim = hx_estimate_samples_to_aim_for(&estimate, 3, target, samples.count);
            miss = estimate.free_energies[2] - harmonic_free_energy(&ladder, 2);
            hx_estimate_close(&estimate);
        }
        squares += miss * miss;
        hx_samples_close(&samples);
    }
    printf("true error over the target: %.3f\n", sqrt(squares / SEEDS) / target);
    assert_near(sqrt(squares / SEEDS) / target, 1, 0.2);
}

static void huge_offsets_change_nothing(void **unused) {
    (void)unused;
    const double offsets[] = {0, -3e9, 4e7, 1e9, -250};
    hx_samples samples = harmonic_samples(&EASY);
    hx_estimate plain = estimate_of(&samples);
    for (int64_t i = 0; i < samples.count * 25; i++)
        samples.reduced_energies[i] += offsets[i % 5] - 1e6 * (double)(i / 5 % 7 + 1);
    hx_estimate shifted = estimate_of(&samples);
    for (int32_t k = 0; k < 5; k++) {
        assert_near(shifted.free_energies[k] - offsets[k], plain.free_energies[k], 1e-5);
        assert_near(shifted.errors[k], plain.errors[k], 1e-5);
    }
    hx_estimate_close(&plain);
    hx_estimate_close(&shifted);
    hx_samples_close(&samples);
}

static void any_guess_leads_to_the_same_answer(void **unused) {
    (void)unused;
    hx_samples samples = harmonic_samples(&EASY);
    hx_estimate cold = estimate_of(&samples);
    const double *guesses[] = {cold.free_energies, (double[]){0, 90, -90, 60, 0}, (double[]){0, NAN, 1e300, 0, 0}};
    for (int i = 0; i < 3; i++) {
        hx_sample_source source = hx_sample_source_of(&samples);
        hx_mbar warm;
        assert_ok(hx_mbar_solve(&source, guesses[i], &warm, &error));
        for (int32_t k = 0; k < 5; k++)
            assert_near(hx_mbar_free_energy(&warm, k), cold.free_energies[k], 1e-7);
        hx_mbar_close(&warm);
    }
    hx_estimate_close(&cold);
    hx_samples_close(&samples);
}

static void identical_states_raise_no_alarm(void **unused) {
    (void)unused;
    const harmonic_ladder ladder = {48, 48, .iterations = 60, .stiffness = 1, .exchanges = true};
    hx_estimate estimate = estimate_ladder(&ladder);
    assert_int_equal(estimate.warning_count, 0);
    assert_near(estimate.free_energies[47], 0, 1e-12);
    assert_near(estimate.errors[47], 0, 1e-6);
    assert_near(estimate.overlap[1], 1.0 / 48, 1e-12);
    assert_near(estimate.acceptance[46], 1, 0);
    hx_estimate_close(&estimate);
}

static void poor_overlap_gets_a_warning_and_a_wide_error_bar(void **unused) {
    (void)unused;
    harmonic_ladder ladder = {3, 3, .iterations = 200, .spacing = 8, .stiffness = 1};
    for (ladder.seed = 0; ladder.seed < 20; ladder.seed++) {
        hx_estimate estimate = estimate_ladder(&ladder);
        assert_true(estimate.converged);
        assert_true(warns(&estimate, "states 1 and 2 barely overlap"));
        assert_near(estimate.free_energies[2], 0, 2 * estimate.errors[2]);
        hx_estimate_close(&estimate);
    }
}

/* Gives the state k the number `numbers[k]`. */
static void renumber(hx_samples *samples, const int32_t numbers[5]) {
    for (int64_t row = 0; row < samples->count * 5; row++) {
        double energies[5];
        memcpy(energies, samples->reduced_energies + 5 * row, sizeof energies);
        for (int k = 0; k < 5; k++)
            samples->reduced_energies[5 * row + numbers[k]] = energies[k];
        samples->states[row] = numbers[samples->states[row]];
    }
}

static void the_order_of_connected_states_raises_no_alarm(void **unused) {
    (void)unused;
    hx_samples samples = harmonic_samples(&(harmonic_ladder){5, 5, .iterations = 400, .spacing = 2.5, .stiffness = 1});
    renumber(&samples, (const int32_t[]){0, 2, 4, 1, 3});
    hx_estimate estimate = estimate_of(&samples);
    assert_true(estimate.overlap[1] < 1e-3);
    assert_int_equal(estimate.warning_count, 0);
    hx_estimate_close(&estimate);
    hx_samples_close(&samples);
}

static void the_weakest_link_of_the_tree_is_the_best_across_a_gap(void **unused) {
    (void)unused;
    const double overlap[4][4] = {{0.5, 0, 0.4, 0.01}, {0, 0.5, 0.001, 0.3}, {0.4, 0.001, 0.5, 0}, {0.01, 0.3, 0, 0.5}};
    const hx_overlap_link expected[] = {{0, 2, 0.8}, {0, 3, 0.02}, {1, 3, 0.6}};
    hx_overlap_link links[3];
    hx_overlap_tree((const double *)overlap, 4, 4, links);
    for (int i = 0; i < 3; i++) {
        assert_true(links[i].lower == expected[i].lower && links[i].upper == expected[i].upper);
        assert_near(links[i].strength, expected[i].strength, 1e-12);
    }
}

typedef struct {
    hx_samples all;
    int64_t reads, largest_read;
    int64_t cancels_at; /* this read; 0: never */
    atomic_bool is_cancelled;
} shelf;

static hx_status read_shelf(void *context, int64_t start, int64_t count, hx_samples *window, hx_error *failure) {
    shelf *from = context;
    const size_t states = (size_t)from->all.state_count;
    from->is_cancelled = ++from->reads == from->cancels_at;
    from->largest_read = count > from->largest_read ? count : from->largest_read;
    *window = hx_samples_empty((int32_t)states, (int32_t)states, (int32_t)states);
    HX_TRY(hx_samples_reserve(window, count, failure));
    window->first = start;
    window->count = count;
#define COPY(array, size)                                                                                              \
    memcpy(window->array, from->all.array + start * (size), count * (size) * sizeof *window->array)
    COPY(reduced_energies, states * states);
    COPY(states, states);
    COPY(swaps_proposed, states - 1);
    COPY(swaps_accepted, states - 1);
    return HX_OK;
}

static hx_status estimate_in_windows(shelf *from, hx_estimate *estimate) {
    const hx_samples none = hx_samples_empty(5, 5, 5);
    hx_sample_source source = hx_sample_source_of(&none);
    source.range.length = from->all.count;
    source.window_bytes = 7 * (hx_sample_bytes(5, 5) + 5 * sizeof(int32_t));
    source.read = read_shelf;
    source.context = from;
    source.is_cancelled = &from->is_cancelled;
    hx_error error;
    const hx_status status = hx_estimate_from_source(&source, &DEFAULT, estimate, &error);
    hx_sample_source_close(&source);
    return status;
}

static void small_windows_change_no_bit_and_any_pass_can_be_cancelled(void **unused) {
    (void)unused;
    harmonic_ladder ladder = EASY;
    for (ladder.nearby = 0; ladder.nearby < 2; ladder.nearby++) {
        shelf from = {.all = harmonic_samples(&ladder)};
        hx_estimate whole = estimate_of(&from.all);
        hx_estimate pieced;
        assert_ok(estimate_in_windows(&from, &pieced));
        assert_int_equal(from.largest_read, 7);
        assert_memory_equal(pieced.free_energies, whole.free_energies, 5 * sizeof(double));
        assert_memory_equal(pieced.errors, whole.errors, 5 * sizeof(double));
        assert_memory_equal(pieced.overlap, whole.overlap, 25 * sizeof(double));
        hx_estimate_close(&whole);
        hx_estimate_close(&pieced);
        const int64_t all_reads = from.reads;
        for (from.cancels_at = 1; from.cancels_at < all_reads; from.cancels_at += all_reads / 7) {
            from.reads = 0;
            from.is_cancelled = false;
            assert_int_equal(estimate_in_windows(&from, &pieced), HX_CANCELLED);
            assert_int_equal(from.reads, from.cancels_at);
        }
        hx_samples_close(&from.all);
    }
}

static void states_out_of_reach_are_unknown(void **unused) {
    (void)unused;
    const double walls[] = {200, 1e12, 1e300, INFINITY};
    for (int wall = 0; wall < 4; wall++)
        for (int one_way = 0; one_way < 2; one_way++) {
            hx_samples samples = harmonic_samples(&EASY);
            for (int64_t i = 0; i < samples.count * 25; i++) {
                const bool sampled_low = samples.states[i / 5] < 3;
                if (sampled_low != (i % 5 < 3) && (sampled_low || !one_way))
                    samples.reduced_energies[i] = walls[wall];
            }
            hx_estimate estimate = estimate_of(&samples);
            assert_true(estimate.errors[2] < 0.1);
            assert_near(estimate.free_energies[2], harmonic_free_energy(&EASY, 2), 3.5 * estimate.errors[2]);
            assert_true(estimate.errors[3] == INFINITY && estimate.errors[4] == INFINITY);
            assert_true(warns(&estimate, "no sample ties state 3"));
            assert_false(hx_estimate_is_within(&estimate, 5, 1e9));
            hx_estimate_close(&estimate);
            hx_samples_close(&samples);
        }
}

static void a_short_run_is_not_believed(void **unused) {
    (void)unused;
    harmonic_ladder ladder = EASY;
    for (ladder.iterations = 1; ladder.iterations < 6; ladder.iterations++) {
        hx_estimate estimate = estimate_ladder(&ladder);
        assert_true(isfinite(estimate.free_energies[4]) && estimate.errors[4] > 0.3);
        assert_true(warns(&estimate, "run for longer"));
        assert_false(hx_estimate_is_within(&estimate, 5, 1e9));
        hx_estimate_close(&estimate);
    }
}

static void one_state_has_nothing_to_estimate(void **unused) {
    (void)unused;
    hx_estimate estimate = estimate_ladder(&(harmonic_ladder){1, 1, .iterations = 3, .stiffness = 1});
    assert_true(estimate.free_energies[0] == 0 && estimate.errors[0] == 0 && estimate.overlap[0] == 1);
    assert_int_equal(estimate.warning_count, 0);
    hx_estimate_close(&estimate);
}

static void impossible_samples_are_refused(void **unused) {
    (void)unused;
    hx_samples samples = harmonic_samples(&EASY);
    hx_estimate estimate;
    hx_error error;
    samples.reduced_energies[33] = NAN;
    assert_int_equal(hx_estimate_compute(&samples, NULL, &estimate, &error), HX_BAD_INPUT);
    assert_non_null(strstr(error.message, "sample 1 of replica 1"));
    samples.states[2] = 5;
    assert_int_equal(hx_estimate_compute(&samples, NULL, &estimate, &error), HX_BAD_INPUT);
    assert_non_null(strstr(error.message, "sample 0 of replica 2"));
    hx_samples_close(&samples);
    assert_int_equal(hx_estimate_compute(&samples, NULL, &estimate, &error), HX_CONFLICT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_the_exact_free_energies),
        cmocka_unit_test(error_bars_are_honest),
        cmocka_unit_test(error_bars_are_honest_with_nearby_states),
        cmocka_unit_test(nearby_states_give_the_exact_free_energies),
        cmocka_unit_test(a_gap_between_nearby_states_hides_all_beyond),
        cmocka_unit_test(a_run_that_stops_at_an_error_has_that_error),
        cmocka_unit_test(huge_offsets_change_nothing),
        cmocka_unit_test(any_guess_leads_to_the_same_answer),
        cmocka_unit_test(identical_states_raise_no_alarm),
        cmocka_unit_test(poor_overlap_gets_a_warning_and_a_wide_error_bar),
        cmocka_unit_test(the_order_of_connected_states_raises_no_alarm),
        cmocka_unit_test(the_weakest_link_of_the_tree_is_the_best_across_a_gap),
        cmocka_unit_test(small_windows_change_no_bit_and_any_pass_can_be_cancelled),
        cmocka_unit_test(states_out_of_reach_are_unknown),
        cmocka_unit_test(a_short_run_is_not_believed),
        cmocka_unit_test(one_state_has_nothing_to_estimate),
        cmocka_unit_test(impossible_samples_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
