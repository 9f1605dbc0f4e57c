/* Local MD and water exchange within a run. */
#include "check.h"
#include "driver.h"
#include "engine/water.h"
#include "sampling/estimators/estimate.h"

enum { WATERS = 6, REPLICAS = 3, SAMPLES = 6 };
static int32_t ligand[] = {0, 1};

static int64_t counted(const record *kept, const char *name) {
    return hx_counters_value(&kept->progress.counters, name);
}

static void add_local_md(hx_run_options *options, hx_atom_list atoms, double least, double most, double stiffness,
                         int move_steps) {
    options->local_atoms = atoms;
    options->local_steps = 10;
    options->local_min_radius = least;
    options->local_max_radius = most;
    options->local_stiffness = stiffness;
    options->local_move_steps = move_steps;
}

/* An iteration is 5 global steps and local moves of 4, 4 and 2, but for the cuts at every 6th step for 3 chains. */
static hx_run_spec spec_with_moves(bench *setup, const char *bond_energy) {
    bench_open(setup, &(toy){1, bond_energy, .barostat = true, .edge = 5, .cutoff = 0.2, .waters = WATERS});
    for (int k = 0; k < REPLICAS; k++)
        bench_add_state(setup, 300, 2, 350 + 50 * k);
    hx_run_spec spec = hx_run_spec_default(setup->states, REPLICAS);
    spec.steps_per_iteration = 15;
    spec.equilibration_iterations = 2;
    spec.iterations = SAMPLES;
    spec.minimize_evaluations = 0;
    spec.nearby_states = 1;
    add_local_md(&spec.options, (hx_atom_list){2, ligand}, 1, 2, 1000, 4);
    spec.options.water_atoms = (hx_atom_list){2, ligand};
    spec.options.water_radius = 1.2;
    spec.options.water_every = 6;
    spec.options.water_proposals = 5;
    spec.options.water_chain_proposals = 2;
    return spec;
}

static void check_habits(bench *setup, const hx_run_spec *spec, const record *unbroken) {
    const habits owners[] = {
        {.slice = 1},
        {.slice = 2, .output_every = 1},
        {.slice = 1, .restart_every = 1},
        {.slice = 2, .output_every = 2, .restart_every = 5},
    };
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        record kept = {0};
        drive(setup, spec, &owners[i], &kept);
        assert_same_records(&kept, unbroken);
        record_close(&kept);
    }
}

static void moves_are_counted_and_survive_restarts(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = spec_with_moves(&setup, "k*r^2/2");
    record unbroken = {0};
    drive(&setup, &spec, &(habits){0}, &unbroken);
    assert_int_equal(unbroken.outcome.status, HX_OK);
    assert_int_equal(counted(&unbroken, "water_proposed"), REPLICAS * 15 * 5); /* at steps 30, 36, ..., 114 */
    assert_int_equal(counted(&unbroken, "water_chains"), REPLICAS * 15 * 3);
    assert_in_range(counted(&unbroken, "water_accepted"), 1, counted(&unbroken, "water_passed"));
    assert_in_range(counted(&unbroken, "water_passed"), 1, counted(&unbroken, "water_proposed") - 1);
    assert_in_range(counted(&unbroken, "water_inside"), 1, WATERS * counted(&unbroken, "water_chains"));
    assert_int_equal(counted(&unbroken, "local_moves"), REPLICAS * 3 * (4 + 3)); /* 1, 4, 2, 3 steps; then 4, 4, 2 */
    assert_in_range(counted(&unbroken, "local_free_atoms"), counted(&unbroken, "local_moves"),
                    counted(&unbroken, "local_moves") * (1 + 3 * WATERS));
    check_habits(&setup, &spec, &unbroken);

    record extended = {0};
    spec.iterations = 2;
    drive(&setup, &spec, &(habits){0}, &extended);
    spec.iterations = SAMPLES;
    drive(&setup, &spec, &(habits){0}, &extended);
    assert_same_records(&extended, &unbroken);
    record_close(&extended);
    record_close(&unbroken);
    bench_close(&setup);
}

static void more_moves_than_the_buffer_holds(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = spec_with_moves(&setup, "k*r^2/2");
    spec.steps_per_iteration = 80;
    spec.options.local_steps = 75;
    spec.options.local_move_steps = 1;
    spec.options.water_every = 80;
    spec.options.water_proposals = 141;
    spec.equilibration_iterations = spec.iterations = 1;
    record unbroken = {0};
    drive(&setup, &spec, &(habits){0}, &unbroken);
    assert_int_equal(counted(&unbroken, "local_moves"), REPLICAS * 75);
    assert_int_equal(counted(&unbroken, "water_chains"), REPLICAS * 71);
    check_habits(&setup, &spec, &unbroken);
    record_close(&unbroken);
    bench_close(&setup);
}

static void a_retry_does_not_count_twice(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = spec_with_moves(&setup, "k*r^2/2+0.001*sqrt(0.3-r)");
    setup.positions[1][0] = 0.1;
    spec.timestep = 0.02;
    spec.friction = 50;
    spec.iterations = 40;
    spec.max_retries = 80;
    record unbroken = {0};
    drive(&setup, &spec, &(habits){0}, &unbroken);
    assert_int_equal(unbroken.outcome.status, HX_OK);
    assert_true(unbroken.retry_count > 2);
    assert_int_equal(counted(&unbroken, "water_proposed"), REPLICAS * 100 * 5);
    assert_int_equal(counted(&unbroken, "local_moves"), REPLICAS * 20 * 7);
    record kept = {0};
    drive(&setup, &spec, &(habits){.slice = 2, .restart_every = 1}, &kept);
    assert_same_records(&kept, &unbroken);
    record_close(&kept);
    record_close(&unbroken);
    bench_close(&setup);
}

static void the_portable_part_keeps_the_counts(void **unused) {
    (void)unused;
    bench setup;
    const hx_run_spec spec = spec_with_moves(&setup, "k*r^2/2");
    record kept = {0};
    drive(&setup, &spec, &(habits){.slice = 1, .stop_after = 101}, &kept);
    assert_in_range(kept.samples.count, 1, SAMPLES - 1);
    ((char *)kept.checkpoint.engine)[0] ^= 1;
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(counted(&kept, "water_proposed"), REPLICAS * 15 * 5);
    hx_saved_run saved;
    hx_error ignored;
    for (size_t size = 0; size < kept.checkpoint.portable_size; size += 8)
        assert_int_equal(hx_saved_run_unpack(kept.checkpoint.portable, size, &saved, &ignored), HX_STORAGE_FAILED);
    record_close(&kept);
    bench_close(&setup);
}

static void free_energies_stay_right(void **unused) {
    (void)unused;
    bench setup;
    bench_open(&setup, &(toy){.molecules = 2, .bond_energy = "k*r^2/2", .edge = 5});
    for (int k = 0; k < 5; k++)
        bench_add_state(&setup, 300, 0, 100 * pow(1.6, k));
    hx_run_spec spec = hx_run_spec_default(setup.states, 5);
    spec.timestep = 0.02;
    spec.friction = 10;
    spec.steps_per_iteration = 12;
    spec.equilibration_iterations = 100;
    spec.iterations = 2000;
    spec.nearby_states = 1;
    add_local_md(&spec.options, (hx_atom_list){2, (int32_t[]){0, 2}}, 0.1, 0.3, 5000, 5);
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(&kept.samples, NULL, &estimate, &error));
    assert_string_equal(estimate.estimator, "bar");
    assert_true(estimate.errors[4] < 0.07);
    assert_near(estimate.free_energies[4], 3 * 4 * log(1.6), 3.5 * estimate.errors[4]);
    hx_estimate_close(&estimate);
    record_close(&kept);
    bench_close(&setup);
}

static void plans_that_cannot_be_are_refused(void **unused) {
    (void)unused;
    bench setup;
    const hx_run_spec good = spec_with_moves(&setup, "k*r^2/2");
    hx_run_spec bad[] = {good, good, good, good, good};
    bad[0].options.local_steps = good.steps_per_iteration;
    bad[1].options.local_atoms.count = 0;
    bad[3].options.water_proposals = 2 * HX_WATER_CHAINS + 1;
    bad[4].options.water_radius = -1;
    bad[2].sampled_count = bad[2].replica_count = 2;
    hx_error refusal;
    assert_ok(hx_run_check(&good, &error));
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(hx_run_check(&bad[i], &refusal), HX_BAD_INPUT);
    bench_close(&setup);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moves_are_counted_and_survive_restarts),
        cmocka_unit_test(more_moves_than_the_buffer_holds),
        cmocka_unit_test(a_retry_does_not_count_twice),
        cmocka_unit_test(the_portable_part_keeps_the_counts),
        cmocka_unit_test(free_energies_stay_right),
        cmocka_unit_test(plans_that_cannot_be_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
