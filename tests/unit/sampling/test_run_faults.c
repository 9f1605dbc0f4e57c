#include "check.h"
#include "driver.h"

#include <string.h>

/* The force is not a number once a bond passes 0.33 nm, which the noise makes it do now and then. */
static const toy BRITTLE = {.molecules = 1, .bond_energy = "k*r^2/2+0.001*sqrt(0.33-r)", .edge = 5};

static hx_run_spec brittle_spec(bench *setup) {
    bench_open(setup, &BRITTLE);
    bench_add_state(setup, 300, 0, 350);
    bench_add_state(setup, 400, 0, 400);
    hx_run_spec spec = hx_run_spec_default(setup->states, 2);
    spec.timestep = 0.02;
    spec.friction = 50;
    spec.steps_per_iteration = 20;
    spec.iterations = 150;
    spec.max_retries = 100;
    return spec;
}

static void assert_says(const hx_error *error, const char *words) {
    if (!strstr(error->message, words))
        fail_msg("'%s' is not in '%s'", words, error->message);
}

static void retries_are_recorded_and_survive_restarts(void **unused) {
    (void)unused;
    bench setup;
    const hx_run_spec spec = brittle_spec(&setup);
    record unbroken = {0};
    drive(&setup, &spec, &(habits){0}, &unbroken);
    assert_int_equal(unbroken.outcome.status, HX_OK);
    assert_int_equal(unbroken.samples.count, spec.iterations);
    assert_in_range(unbroken.retry_count, 5, 100);
    int32_t numbers[2] = {0};
    for (int32_t i = 0; i < unbroken.retry_count; i++) {
        assert_int_equal(unbroken.retries[i].fault, HX_BLOWN_UP);
        assert_int_equal(unbroken.retries[i].number, ++numbers[unbroken.retries[i].replica]);
    }
    for (int64_t i = 0; i < 2 * spec.iterations; i++)
        assert_true(isfinite(unbroken.samples.potential_energies[i]));

    const habits owners[] = {{.slice = 3, .restart_every = 1}, {.slice = 7, .output_every = 1, .restart_every = 3}};
    for (int i = 0; i < 2; i++) {
        record kept = {0};
        drive(&setup, &spec, &owners[i], &kept);
        assert_same_records(&kept, &unbroken);
        record_close(&kept);
    }
    record_close(&unbroken);
    bench_close(&setup);
}

static void too_many_retries_fail_the_run_but_keep_its_samples(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = brittle_spec(&setup);
    spec.max_retries = 2;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_BLOWN_UP);
    assert_says(&kept.outcome, "replica ");
    assert_says(&kept.outcome, " blew up at step ");
    assert_says(&kept.outcome, ", atom 0, after 2 retries");
    assert_in_range(kept.samples.count, 1, spec.iterations - 1);

    spec.max_retries = 100;
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_OK);
    assert_int_equal(kept.samples.count, spec.iterations);
    record_close(&kept);
    bench_close(&setup);
}

static void a_start_that_cannot_be_minimised_fails_at_once(void **unused) {
    (void)unused;
    bench setup;
    const hx_run_spec spec = brittle_spec(&setup);
    setup.positions[1][0] = 1;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_BLOWN_UP);
    assert_says(&kept.outcome, "replica 0, in state 0, blew up at step 0, atom 0: look for atoms");
    assert_int_equal(kept.retry_count, 0);
    record_close(&kept);
    bench_close(&setup);
}

static void a_box_that_gets_too_small_is_not_retried(void **unused) {
    (void)unused;
    bench setup;
    bench_open(&setup, &(toy){2, "k*r^2/2", .barostat = true, .edge = 3, .cutoff = 1});
    bench_add_state(&setup, 300, 1000, 500);
    hx_run_spec spec = hx_run_spec_default(setup.states, 1);
    spec.steps_per_iteration = 10;
    spec.iterations = 1000;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_BOX_TOO_SMALL);
    assert_says(&kept.outcome, "twice the cutoff");
    assert_int_equal(kept.retry_count, 0);
    assert_true(kept.samples.count > 0 && kept.samples.volumes[kept.samples.count - 1] >= 8);
    record_close(&kept);
    bench_close(&setup);
}

static void a_bad_plan_is_refused_with_its_cause(void **unused) {
    (void)unused;
    bench setup;
    const hx_run_spec good = brittle_spec(&setup);
    hx_run_spec specs[] = {good, good, good, good, good};
    const char *causes[] = {"one replica for each state", "time step", "at least one step", "at most 1e12", "atom 2"};
    specs[0].replica_count = 3;
    specs[1].timestep = NAN;
    specs[2].steps_per_iteration = 0;
    specs[3].iterations = INT64_MAX;
    specs[4].frame_atoms = (int32_t[]){2};
    specs[4].frame_atom_count = 1;
    for (int i = 0; i < 5; i++) {
        hx_run *run = NULL;
        hx_error error;
        assert_int_equal(hx_run_open(setup.context, &specs[i], &setup.start, &run, &error), HX_BAD_INPUT);
        assert_says(&error, causes[i]);
    }
    bench_close(&setup);
}

static void default_frames_are_few(void **unused) {
    (void)unused;
    hx_system system = {.atom_count = 40};
    hx_state *states[] = {&(hx_state){.system = &system}};
    hx_run_spec spec = hx_run_spec_default(states, 1);
    spec.replica_count = 10;
    spec.iterations = 30;
    assert_int_equal(hx_run_spec_modest_frame_interval(&spec), 1);
    spec.iterations = 5000;
    assert_int_equal(hx_run_spec_modest_frame_interval(&spec), 50);
    system.atom_count = 160000;
    assert_int_equal(hx_run_spec_modest_frame_interval(&spec), 500);
    system.atom_count = 2000000;
    assert_int_equal(hx_run_spec_modest_frame_interval(&spec), 5000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(retries_are_recorded_and_survive_restarts),
        cmocka_unit_test(too_many_retries_fail_the_run_but_keep_its_samples),
        cmocka_unit_test(a_start_that_cannot_be_minimised_fails_at_once),
        cmocka_unit_test(a_box_that_gets_too_small_is_not_retried),
        cmocka_unit_test(a_bad_plan_is_refused_with_its_cause),
        cmocka_unit_test(default_frames_are_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
