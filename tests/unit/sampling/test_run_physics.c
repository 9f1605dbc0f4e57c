/* Whole runs of systems whose free energies are known exactly. A spring of rest length zero is harmonic in three
 * dimensions, where LangevinMiddle samples positions and half-step velocities without time-step error. */
#include "check.h"
#include "driver.h"
#include "physics/real.h"
#include "sampling/estimators/estimate.h"

enum { MOLECULES = 3 };
static const toy SPRINGS = {.molecules = MOLECULES, .bond_energy = "k*r^2/2", .edge = 5};

static hx_run_spec long_spec(const bench *setup) {
    hx_run_spec spec = hx_run_spec_default(setup->states, setup->state_count);
    spec.timestep = 0.02;
    spec.friction = 10;
    spec.steps_per_iteration = 10;
    spec.equilibration_iterations = 200;
    spec.iterations = 3000;
    spec.seed = 11;
    return spec;
}

static void check_free_energies(const record *kept, const double *exact, double widest_error) {
    hx_estimate estimate;
    assert_int_equal(kept->outcome.status, HX_OK);
    assert_ok(hx_estimate_compute(&kept->samples, NULL, &estimate, &error));
    assert_int_equal(estimate.warning_count, 0);
    for (int32_t k = 1; k < estimate.state_count; k++) {
        assert_true(estimate.errors[k] < widest_error);
        assert_near(estimate.free_energies[k], exact[k] - exact[0], 3.5 * estimate.errors[k]);
    }
    for (int32_t k = 0; k + 1 < kept->samples.sampled_count; k++)
        assert_true(estimate.acceptance[k] > 0.2 && estimate.acceptance[k] < 0.9);
    hx_estimate_close(&estimate);
}

static double mean_in_state(const hx_samples *samples, const double *values, int32_t state) {
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < samples->count * samples->replica_count; i++)
        if (samples->states[i] == state) {
            sum += values[i];
            count++;
        }
    return sum / count;
}

static void a_ladder_of_springs(void **unused) {
    (void)unused;
    const double stiffnesses[] = {200, 320, 500, 800, 1000};
    double exact[5];
    bench setup;
    bench_open(&setup, &SPRINGS);
    for (int k = 0; k < 5; k++) {
        bench_add_state(&setup, 300, 0, stiffnesses[k]);
        exact[k] = 1.5 * MOLECULES * log(stiffnesses[k]);
    }
    hx_run_spec spec = long_spec(&setup);
    spec.sampled_count = spec.replica_count = 4;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    check_free_energies(&kept, exact, 0.06);
    record_close(&kept);
    bench_close(&setup);
}

/* The weak thermostat cannot hide velocities that were not rescaled at a swap. */
static void a_ladder_of_temperatures(void **unused) {
    (void)unused;
    const double temperatures[] = {300, 450, 700};
    double exact[3];
    bench setup;
    bench_open(&setup, &SPRINGS);
    for (int k = 0; k < 3; k++) {
        bench_add_state(&setup, temperatures[k], 0, 500);
        exact[k] = -1.5 * MOLECULES * log(temperatures[k]);
    }
    hx_run_spec spec = long_spec(&setup);
    spec.friction = 2;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    check_free_energies(&kept, exact, 0.06);
    for (int k = 0; k < 3; k++) {
        const double thermal = HX_BOLTZMANN * temperatures[k];
        assert_near(mean_in_state(&kept.samples, kept.samples.kinetic_energies, k) / thermal, 3 * MOLECULES, 0.3);
        assert_near(mean_in_state(&kept.samples, kept.samples.potential_energies, k) / thermal, 1.5 * MOLECULES, 0.2);
    }
    record_close(&kept);
    bench_close(&setup);
}

/* With only a few molecules the volume would swing so far that the barostat kept resizing its moves, which biases it.
 */
static void an_ideal_gas_at_several_pressures(void **unused) {
    (void)unused;
    const double pressures[] = {10, 11.5, 13.5};
    const double temperatures[] = {300, 300, 320};
    enum { GAS = 40 };
    double exact[3];
    bench setup;
    bench_open(&setup, &(toy){GAS, SPRINGS.bond_energy, .barostat = true, .edge = 5.5, .cutoff = 0.001});
    for (int k = 0; k < 3; k++) {
        bench_add_state(&setup, temperatures[k], pressures[k], 500);
        exact[k] = (GAS + 1) * log(pressures[k] / temperatures[k]) - 1.5 * GAS * log(temperatures[k]);
    }
    hx_run_spec spec = long_spec(&setup);
    spec.iterations = 1500;
    record kept = {0};
    drive(&setup, &spec, &(habits){0}, &kept);
    check_free_energies(&kept, exact, 0.1);
    for (int k = 0; k < 3; k++) {
        const double volume = (GAS + 1) * HX_BOLTZMANN * temperatures[k] / (HX_BAR_NM3_IN_KJ_MOL * pressures[k]);
        assert_near(mean_in_state(&kept.samples, kept.samples.volumes, k) / volume, 1, 0.02);
    }
    record_close(&kept);
    bench_close(&setup);
}

/* One step without friction leaves the start to be seen. */
static record first_moment(bench *setup, int32_t copies, int32_t evaluations) {
    hx_run_spec spec = hx_run_spec_default(setup->states, 1);
    spec.replica_count = copies;
    spec.minimize_evaluations = evaluations;
    spec.timestep = 1e-6;
    spec.friction = 0;
    spec.steps_per_iteration = 1;
    record kept = {0};
    drive(setup, &spec, &(habits){0}, &kept);
    return kept;
}

static void copies_start_from_a_minimum_with_their_own_velocities(void **unused) {
    (void)unused;
    enum { COPIES = 400 };
    bench setup;
    bench_open(&setup, &SPRINGS);
    bench_add_state(&setup, 300, 0, 5000);
    record kept = first_moment(&setup, COPIES, 1000);
    const double mean = mean_in_state(&kept.samples, kept.samples.kinetic_energies, 0) / (HX_BOLTZMANN * 300);
    assert_near(mean, 3 * MOLECULES, 3.5 * sqrt(3.0 * MOLECULES / COPIES));
    assert_true(kept.samples.kinetic_energies[0] != kept.samples.kinetic_energies[1]);
    assert_true(mean_in_state(&kept.samples, kept.samples.potential_energies, 0) < 0.1);
    record_close(&kept);
    bench_close(&setup);
}

static void an_unminimised_start_keeps_its_velocities(void **unused) {
    (void)unused;
    const double velocities[2 * MOLECULES][3] = {{0, 0, 2}};
    bench setup;
    bench_open(&setup, &SPRINGS);
    bench_add_state(&setup, 300, 0, 100);
    setup.start.velocities = velocities[0];
    record kept = first_moment(&setup, 1, 0);
    assert_near(kept.samples.kinetic_energies[0], 24, 1e-6);
    assert_near(kept.samples.potential_energies[0], 50 * (0.10 + 0.13 + 0.10), 1e-6);
    record_close(&kept);
    bench_close(&setup);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ladder_of_springs),
        cmocka_unit_test(a_ladder_of_temperatures),
        cmocka_unit_test(an_ideal_gas_at_several_pressures),
        cmocka_unit_test(copies_start_from_a_minimum_with_their_own_velocities),
        cmocka_unit_test(an_unminimised_start_keeps_its_velocities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
