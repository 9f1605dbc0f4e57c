/* Nonequilibrium switching, on springs of no length: each has a free energy of (3/2) kT ln k. */
#include "check.h"
#include "driver.h"
#include "sampling/switching/estimate.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    bench setup;
    hx_ladder path;
    hx_run_spec spec;
} switching_run;

/* In iterations of 10 steps, but the hold, which is in steps. */
typedef struct {
    double timestep;
    int duration, spacing, hold, iterations;
} timing;

static void open_run(switching_run *test, const toy *description, const double stiffnesses[3], timing lengths) {
    bench_open(&test->setup, description);
    test->path = (hx_ladder){.count = 3, .states = calloc(3, sizeof(hx_state *))};
    for (int i = 0; i < 3; i++)
        assert_ok(hx_state_create(test->setup.system, 300, 1, &stiffnesses[i], &test->path.states[i], &error));
    hx_run_options options = hx_run_options_default();
    options.timestep = lengths.timestep;
    options.exchange_every = 10 * lengths.timestep;
    options.time = lengths.iterations * options.exchange_every;
    options.switch_time = lengths.duration * options.exchange_every;
    options.switch_every = lengths.spacing * options.exchange_every;
    options.switch_hold = lengths.hold;
    options.given.switch_every = options.given.switch_hold = true;
    assert_ok(hx_switch_options_complete(&options, &test->path, &error));
    assert_ok(hx_ladder_to_switch_path(&test->path, &options, &error));
    hx_run_spec *spec = &test->spec;
    *spec = hx_run_spec_default(test->path.states, HX_END_STATES);
    spec->options = options;
    spec->path = test->path.states + HX_END_STATES;
    spec->timestep = lengths.timestep;
    spec->friction = 20;
    spec->steps_per_iteration = 10;
    spec->equilibration_iterations = 5;
    spec->iterations = lengths.iterations;
}

static void close_run(switching_run *test) {
    assert_int_equal(hx_context_describe(test->setup.context).bytes_in_use,
                     hx_context_describe(test->setup.context).fixed_bytes);
    hx_ladder_close(&test->path);
    bench_close(&test->setup);
}

static hx_switch_counts estimate_from(const switching_run *test, const record *kept, hx_estimate *estimate) {
    hx_sample_source source = hx_sample_source_of(&kept->samples);
    const hx_switch_protocol protocol = hx_switch_protocol_of(&test->spec.options);
    hx_switch_counts counts;
    assert_ok(hx_estimate_from_switches(&source, &protocol, &(hx_estimate_options){0}, estimate, &counts, &error));
    return counts;
}

static const double *work_in(const record *kept, int64_t sample) {
    return hx_series_row(hx_samples_find(&kept->samples, HX_WORK_SERIES), sample);
}

static void the_path_spends_as_long_between_any_two_rows(void **unused) {
    (void)unused;
    switching_run test;
    open_run(&test, &(toy){1, "k*r^2/2", .edge = 5}, (double[]){100, 200, 1200}, (timing){0.005, 1, 1, 2, 3});
    const double expected[] = {100, 1200, 140, 180, 400, 800};
    assert_int_equal(test.path.count, 6);
    for (int i = 0; i < 6; i++)
        assert_near(test.path.states[i]->globals[0], expected[i], 1e-10);
    close_run(&test);
}

/* The switches are so fast that the mean work of either direction is far off. */
static void the_free_energy_is_the_exact_one(void **unused) {
    (void)unused;
    enum { MOLECULES = 2 };
    const double exact = 1.5 * MOLECULES * log(8);
    const timing protocols[] = {{0.005, 2, 1, 1, 2000}, {0.005, 3, 2, 10, 2000}};
    for (int i = 0; i < 2; i++) {
        switching_run test;
        open_run(&test, &(toy){MOLECULES, "k*r^2/2", .edge = 5}, (double[]){500, 1500, 4000}, protocols[i]);
        test.spec.replica_count = 2 * HX_END_STATES;
        record kept = {0};
        drive(&test.setup, &test.spec, &(habits){0}, &kept);
        hx_estimate estimate;
        const hx_switch_counts counts = estimate_from(&test, &kept, &estimate);
        assert_int_equal(counts.used, 2 * ((2000 - 2 - protocols[i].duration) / protocols[i].spacing + 1));
        assert_true(counts.mean_work[0] > exact + 0.5 && -counts.mean_work[1] < exact - 0.5);
        assert_true(estimate.errors[1] < 0.06);
        assert_near(estimate.free_energies[1], exact, 3 * estimate.errors[1]);
        assert_int_equal(estimate.warning_count, 0);
        hx_estimate_close(&estimate);
        record_close(&kept);
        close_run(&test);
    }
}

static void check_habits(switching_run *test, const record *unbroken) {
    const habits owners[] = {{.slice = 3, .output_every = 1}, {.slice = 3, .restart_every = 1}, {.restart_every = 5}};
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        record kept = {0};
        drive(&test->setup, &test->spec, &owners[i], &kept);
        assert_same_records(&kept, unbroken);
        record_close(&kept);
    }
    record extended = {0};
    hx_run_spec shorter = test->spec;
    shorter.iterations = 9;
    drive(&test->setup, &shorter, &(habits){0}, &extended);
    drive(&test->setup, &test->spec, &(habits){0}, &extended);
    assert_same_records(&extended, unbroken);
    record_close(&extended);
}

static const toy IN_A_BOX = {2, "k*r^2/2", .barostat = true, .edge = 5, .cutoff = 0.2};

/* Switches that follow each other at once, that leave a gap, and that are further apart than they are long. */
static void slices_and_restarts_change_nothing(void **unused) {
    (void)unused;
    const timing protocols[] = {{0.005, 4, 2, 3, 20}, {0.005, 5, 2, 7, 20}, {0.005, 1, 3, 10, 20}};
    for (int i = 0; i < 3; i++) {
        switching_run test;
        open_run(&test, &IN_A_BOX, (double[]){500, 1500, 4000}, protocols[i]);
        record unbroken = {0};
        drive(&test.setup, &test.spec, &(habits){0}, &unbroken);
        for (int64_t sample = 0; sample < 20; sample++) {
            const int64_t start = sample - 1 - protocols[i].duration;
            const double *work = work_in(&unbroken, sample);
            assert_true(start >= 0 && start % protocols[i].spacing == 0 ? work[0] > 0 && work[1] < 0
                                                                        : isnan(work[0]) && isnan(work[1]));
        }
        check_habits(&test, &unbroken);
        record_close(&unbroken);
        close_run(&test);
    }
}

static void the_portable_part_alone_loses_only_the_switches_under_way(void **unused) {
    (void)unused;
    switching_run test;
    open_run(&test, &IN_A_BOX, (double[]){500, 1500, 4000}, (timing){0.005, 4, 1, 5, 20});
    hx_run_spec shorter = test.spec;
    shorter.iterations = 10;
    record kept = {0};
    drive(&test.setup, &shorter, &(habits){0}, &kept);
    ((char *)kept.checkpoint.engine)[0] ^= 1;
    drive(&test.setup, &test.spec, &(habits){0}, &kept);
    for (int64_t sample = 5; sample < 20; sample++)
        assert_int_equal(isnan(work_in(&kept, sample)[0]) != 0, sample >= 10 && sample < 14);
    hx_estimate estimate;
    assert_int_equal(estimate_from(&test, &kept, &estimate).used, 11);
    hx_estimate_close(&estimate);
    record_close(&kept);
    close_run(&test);
}

/* The force is not a number once a bond passes 0.33 nm. That happens in the end states, and more often between them. */
static void blow_ups_are_counted_and_survive_restarts(void **unused) {
    (void)unused;
    switching_run test;
    const toy brittle = {1, "k*r^2/2+0.001*sqrt(0.33-r)", .edge = 5};
    open_run(&test, &brittle, (double[]){190, 120, 200}, (timing){0.02, 3, 1, 2, 150});
    test.spec.max_retries = 100;
    record unbroken = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &unbroken);
    assert_int_equal(unbroken.outcome.status, HX_OK);
    assert_in_range(unbroken.retry_count, 5, 100);
    hx_estimate estimate;
    const hx_switch_counts counts = estimate_from(&test, &unbroken, &estimate);
    assert_int_equal(counts.used, 146);
    assert_in_range(counts.blown_up, 10, counts.used);
    assert_true(estimate.errors[1] > (double)counts.blown_up / (double)counts.used);
    assert_non_null(strstr(estimate.warnings[estimate.warning_count - 1], "of 292 switches blew up"));
    check_habits(&test, &unbroken);
    hx_estimate_close(&estimate);
    record_close(&unbroken);
    close_run(&test);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_path_spends_as_long_between_any_two_rows),
        cmocka_unit_test(the_free_energy_is_the_exact_one),
        cmocka_unit_test(slices_and_restarts_change_nothing),
        cmocka_unit_test(the_portable_part_alone_loses_only_the_switches_under_way),
        cmocka_unit_test(blow_ups_are_counted_and_survive_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
