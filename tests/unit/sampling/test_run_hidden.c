/* Twins, bridges and repeats, on systems that are solved exactly. */
#include "check.h"
#include "driver.h"
#include "physics/real.h"
#include "sampling/estimators/estimate.h"
#include "sampling/samplers/replica_exchange.h"
#include "sampling/samplers/scout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double TEMPERATURE = 300, KT = HX_BOLTZMANN * 300;

static int64_t counted(const record *kept, const char *name) {
    return hx_counters_value(&kept->progress.counters, name);
}

static void check_free_energy(const record *kept, int32_t state, double exact, double most_error) {
    hx_estimate estimate;
    assert_ok(hx_estimate_compute(&kept->samples, NULL, &estimate, &error));
    assert_true(estimate.errors[state] < most_error);
    assert_near(estimate.free_energies[state], exact, 3.5 * estimate.errors[state]);
    hx_estimate_close(&estimate);
}

static void check_habits(bench *setup, const hx_run_spec *spec, const record *unbroken) {
    const habits owners[] = {{.slice = 3, .output_every = 1}, {.slice = 7, .restart_every = 1}, {.restart_every = 5}};
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        record kept = {0};
        drive(setup, spec, &owners[i], &kept);
        assert_same_records(&kept, unbroken);
        record_close(&kept);
    }
    record extended = {0};
    hx_run_spec shorter = *spec;
    shorter.iterations = 2;
    drive(setup, &shorter, &(habits){0}, &extended);
    drive(setup, spec, &(habits){0}, &extended);
    assert_same_records(&extended, unbroken);
    record_close(&extended);
}

/* ---- A chain of four atoms. Its bonds and angles do not feel the torsion, whose distribution is therefore that of its
 * own energy: two wells, at +-90 degrees, behind barriers of 20 kT. The global k tilts them. ---- */

enum { STATES = 3 };
static const double TILTS[STATES + 1] = {-2, 0, 2, 3};

static double torsion_energy(double angle, double tilt) {
    return 25 * (1 + cos(2 * angle)) + tilt * sin(angle);
}

/* Over the angles from `from` to pi. */
static double partition_function(double tilt, double from) {
    enum { POINTS = 2000 };
    const double step = (M_PI - from) / POINTS;
    double sum = 0;
    for (int i = 0; i < POINTS; i++)
        sum += step * exp(-torsion_energy(from + (i + 0.5) * step, tilt) / KT);
    return sum;
}

static double exact_free_energy(int32_t state) {
    return -log(partition_function(TILTS[state], -M_PI) / partition_function(TILTS[0], -M_PI));
}

typedef struct {
    hx_system *unbiased;
    bench setup;
    hx_enhancement enhancement;
    hx_run_spec spec;
} chain;

static hx_system *parse_chain(const char *bond_energy) {
    char *text = NULL;
    assert_true(
        asprintf(&text,
                 "<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/><B x='0' y='2' z='0'/>"
                 "<C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles><Particle mass='12'/><Particle mass='12'/>"
                 "<Particle mass='12'/><Particle mass='12'/></Particles><Constraints/><Forces>"
                 "<Force type='CustomBondForce' version='3' usesPeriodic='0' energy='%s'><PerBondParameters/>"
                 "<GlobalParameters/><Bonds><Bond p1='0' p2='1'/><Bond p1='1' p2='2'/><Bond p1='2' p2='3'/></Bonds>"
                 "</Force><Force type='HarmonicAngleForce' version='2' usesPeriodic='0'><Angles>"
                 "<Angle p1='0' p2='1' p3='2' a='1.6' k='300'/><Angle p1='1' p2='2' p3='3' a='1.6' k='300'/></Angles>"
                 "</Force><Force type='CustomTorsionForce' version='3' usesPeriodic='0' "
                 "energy='25*(1+cos(2*theta))+k*sin(theta)'><PerTorsionParameters/><GlobalParameters>"
                 "<Parameter name='k' default='0'/></GlobalParameters><Torsions><Torsion p1='0' p2='1' p3='2' p4='3'/>"
                 "</Torsions></Force></Forces></System>",
                 bond_energy) > 0);
    hx_system *system = NULL;
    assert_ok(hx_system_parse(text, strlen(text), &hx_default_model_limits, &system, &error));
    free(text);
    return system;
}

/* With the exact profiles in place of a scout's. */
static void open_chain(chain *test, const char *bond_energy) {
    static const double positions[4][3] = {{0.2, 0, 0}, {0, 0, 0}, {0, 0, 0.2}, {0, 0.2, 0.2}};
    hx_enhancement *enhancement = &test->enhancement;
    *enhancement = (hx_enhancement){
        .motions = {.count = 1,
                    .items = {{HX_MOTION_TORSION, {0, 1, 2, 3, 0, 3}, 1, 0}},
                    .atom_count = 4,
                    .atoms = {0, 1, 2, 3}},
        .twins = {3, {{0, 1, 0.2}, {2, 1, 0.2}, {2, 1.2, 0.1}}, true},
        .most_bridges = 1,
        .scouting_time = 60,
        .profiles = calloc(3, sizeof(hx_motion_profile)),
    };
    for (int twin = 0; twin < enhancement->twins.count; twin++) {
        const double tilt = TILTS[enhancement->twins.items[twin].state];
        enhancement->profiles[twin].is_slow = true;
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            enhancement->profiles[twin].free_energy.at[point] =
                torsion_energy(hx_curve_angle(point), tilt) + fabs(tilt);
    }
    hx_system *biased = NULL;
    test->unbiased = parse_chain(bond_energy);
    assert_ok(hx_system_with_bias(test->unbiased, &enhancement->motions, &biased, &error));
    bench_open_system(&test->setup, biased);
    memcpy(test->setup.positions, positions, sizeof positions);
    for (int k = 0; k <= STATES; k++)
        bench_add_state(&test->setup, TEMPERATURE, 0, TILTS[k]);
    test->spec = hx_run_spec_default(test->setup.states, STATES);
    test->spec.enhancement = enhancement;
    test->spec.timestep = 0.008;
    test->spec.friction = 10;
    test->spec.steps_per_iteration = 15;
    test->spec.equilibration_iterations = 20;
    test->spec.iterations = 12;
}

static void close_chain(chain *test) {
    bench_close(&test->setup);
    hx_system_free(test->unbiased);
    free(test->enhancement.profiles);
}

#define SOFT_BOND "5000*(r-0.2)^2"

/* How often one of the user's states had the torsion in the well at +90 degrees, with the standard error of blocks. */
static double share_of_upper_well(const hx_samples *samples, int32_t state, double *standard_error) {
    enum { BLOCKS = 20 };
    const hx_series *states = hx_samples_find(samples, HX_WALKER_STATES_SERIES);
    const hx_series *angles = hx_samples_find(samples, HX_MOTION_ANGLES_SERIES);
    const double in_a_block = (double)samples->count * samples->replica_count / STATES / BLOCKS;
    double blocks[BLOCKS] = {0}, mean = 0, squares = 0;
    for (int64_t n = 0; n < samples->count; n++)
        for (size_t walker = 0; walker < states->row_bytes / sizeof(int32_t); walker++)
            if (((int32_t *)hx_series_row(states, n))[walker] == state &&
                ((float *)hx_series_row(angles, n))[walker] > 0)
                blocks[n * BLOCKS / samples->count] += 1 / in_a_block;
    for (int block = 0; block < BLOCKS; block++)
        mean += blocks[block] / BLOCKS;
    for (int block = 0; block < BLOCKS; block++)
        squares += pow(blocks[block] - mean, 2);
    *standard_error = sqrt(squares / BLOCKS / (BLOCKS - 1));
    return mean;
}

static void check_distributions(chain *test) {
    record kept = {0};
    test->spec.iterations = 4000 / hx_run_spec_repeats(&test->spec);
    drive(&test->setup, &test->spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_OK);
    assert_int_equal(counted(&kept, "twins"), 3 * hx_run_spec_repeats(&test->spec));
    for (int32_t k = 0; k < STATES; k++) {
        double standard_error = 0;
        const double share = share_of_upper_well(&kept.samples, k, &standard_error);
        assert_true(standard_error < 0.035);
        assert_near(share, partition_function(TILTS[k], 0) / partition_function(TILTS[k], -M_PI), 3.5 * standard_error);
    }
    for (int32_t k = 1; k < test->spec.state_count; k++)
        check_free_energy(&kept, k, exact_free_energy(k), 0.15);
    record_close(&kept);
}

static void without_twins_the_barrier_is_never_crossed(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND);
    test.spec.enhancement = NULL;
    test.spec.iterations = 300;
    record kept = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &kept);
    assert_int_equal(kept.samples.series_count, 0);
    check_free_energy(&kept, 2, -log(partition_function(TILTS[2], 0) / partition_function(TILTS[0], 0)), 0.01);
    record_close(&kept);
    close_chain(&test);
}

static void twins_keep_each_states_distribution(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND);
    test.spec.state_count = STATES + 1; /* the last is not sampled */
    check_distributions(&test);
    close_chain(&test);
}

static void so_they_do_with_nearby_states_repeats_and_local_moves(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND);
    test.enhancement.twins.in_vacuum = false;
    test.spec.nearby_states = 1;
    test.spec.replica_count = 2 * STATES;
    test.spec.options.local_atoms = (hx_atom_list){2, (int32_t[]){1, 2}};
    test.spec.options.local_steps = 3;
    test.spec.options.local_min_radius = test.spec.options.local_max_radius = 0.2;
    check_distributions(&test);
    close_chain(&test);
}

/* Each replica's number is in one of the user's states in every sample, and each frame is of its track's state. */
static void check_shapes(const record *kept) {
    const hx_samples *samples = &kept->samples;
    for (int64_t ladder = 0; ladder < samples->count * samples->replica_count / STATES; ladder++) {
        unsigned seen = 0;
        for (int i = 0; i < STATES; i++)
            seen |= 1U << samples->states[ladder * STATES + i];
        assert_int_equal(seen, (1U << STATES) - 1);
    }
    hx_saved_run saved;
    assert_ok(hx_saved_run_unpack(kept->checkpoint.portable, kept->checkpoint.portable_size, &saved, &error));
    assert_int_equal(saved.replica_count, samples->replica_count);
    const float *last_frame = kept->last_frames.positions + (kept->last_frames.count - 1) * saved.replica_count * 12;
    for (int32_t replica = 0; replica < saved.replica_count; replica++) {
        const hx_saved_walker *walker = &saved.walkers[saved.walker_of[replica]];
        const size_t track = replica / STATES * STATES + walker->state;
        assert_int_equal(walker->state, samples->states[(samples->count - 1) * samples->replica_count + replica]);
        assert_true(last_frame[track * 12] == (float)walker->data.positions[0]);
    }
    hx_saved_run_close(&saved);
}

static void twins_repeat_to_the_bit(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND);
    test.enhancement.twins.in_vacuum = false; /* so their states change during equilibration */
    test.spec.replica_count = 2 * STATES;
    test.spec.equilibration_iterations = 6;
    test.spec.iterations = 6;
    test.spec.frame_interval = 2;
    record unbroken = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &unbroken);
    check_shapes(&unbroken);
    check_habits(&test.setup, &test.spec, &unbroken);
    record_close(&unbroken);
    close_chain(&test);
}

/* Each state is a twentieth as warm as the one before, so that both pairs are poor. */
static void twins_give_way_to_a_second_bridge(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND);
    test.enhancement.twins.in_vacuum = false;
    test.enhancement.most_bridges += test.enhancement.twins.count;
    test.enhancement.twins_give_way = true;
    test.spec.iterations = 4;
    test.spec.frame_interval = 2;
    record fair = {0}, poor = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &fair);
    assert_int_equal(counted(&fair, "retired_twins"), 0);
    for (int k = 1; k < STATES; k++)
        test.setup.states[k]->temperature = test.setup.states[k - 1]->temperature / 20;
    drive(&test.setup, &test.spec, &(habits){0}, &poor);
    assert_int_equal(counted(&poor, "retired_twins"), 3);
    assert_in_range(counted(&poor, "bridges"), 2, 4);
    check_shapes(&poor);
    check_habits(&test.setup, &test.spec, &poor);
    record_close(&fair);
    record_close(&poor);
    close_chain(&test);
}

/* As in a pocket: the scout saw no barrier, so there are no twins, and only flips cross the real one. */
static void open_chain_with_flip(chain *test, double scouted_barrier) {
    open_chain(test, SOFT_BOND);
    hx_enhancement *enhancement = &test->enhancement;
    enhancement->twins.in_vacuum = false;
    enhancement->motions.flips[enhancement->motions.flip_count++] = (hx_ring_flip){0, {2, {1, 1}, 3, {1, 2, 3}}};
    for (int twin = 0; twin < enhancement->twins.count; twin++) {
        enhancement->profiles[twin].is_slow = false;
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            enhancement->profiles[twin].free_energy.at[point] = scouted_barrier * pow(cos(hx_curve_angle(point)), 2);
    }
    test->spec.steps_per_iteration = 250;
}

static void flips_cross_a_barrier_that_the_scout_did_not_see(void **unused) {
    (void)unused;
    chain test;
    open_chain_with_flip(&test, 0);
    test.spec.iterations = 800;
    record kept = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &kept);
    assert_int_equal(counted(&kept, "twins"), 0);
    assert_int_equal(counted(&kept, "flips_proposed"), 400 * STATES);
    for (int32_t k = 1; k < STATES; k++)
        check_free_energy(&kept, k, exact_free_energy(k), 0.05);
    record_close(&kept);
    close_chain(&test);
}

static void flips_repeat_to_the_bit(void **unused) {
    (void)unused;
    chain test;
    open_chain_with_flip(&test, 0);
    test.spec.equilibration_iterations = 1;
    test.spec.iterations = 4;
    record unbroken = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &unbroken);
    assert_true(counted(&unbroken, "flips_accepted") > 0);
    check_habits(&test.setup, &test.spec, &unbroken);
    record_close(&unbroken);
    close_chain(&test);
}

static void an_atropisomer_never_flips(void **unused) {
    (void)unused;
    chain test;
    open_chain_with_flip(&test, 130);
    record kept = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &kept);
    assert_int_equal(kept.outcome.status, HX_OK);
    assert_int_equal(counted(&kept, "flips_proposed"), 0);
    record_close(&kept);
    close_chain(&test);
}

/* The bonds break at ten times their thermal stretch, which only a very hot twin reaches. */
static void a_twin_that_keeps_blowing_up_is_given_up(void **unused) {
    (void)unused;
    chain test;
    open_chain(&test, SOFT_BOND "+0.001*sqrt(0.36-r)");
    test.enhancement.twins.items[2].heat = 40;
    test.spec.max_retries = 3;
    test.spec.equilibration_iterations = 2;
    test.spec.iterations = 40;
    test.spec.frame_interval = 2;
    record unbroken = {0};
    drive(&test.setup, &test.spec, &(habits){0}, &unbroken);
    assert_int_equal(unbroken.outcome.status, HX_OK);
    assert_int_equal(unbroken.retry_count, 0);
    assert_int_equal(counted(&unbroken, "hidden_retries"), 3);
    assert_int_equal(counted(&unbroken, "hidden_given_up"), 1);
    assert_int_equal(unbroken.warning_count, 1);
    check_shapes(&unbroken);
    check_habits(&test.setup, &test.spec, &unbroken);
    record_close(&unbroken);
    close_chain(&test);
}

static hx_run_spec scout_of(chain *test, hx_state *states[3]) {
    for (int twin = 0; twin < 3; twin++)
        states[twin] = test->setup.states[test->enhancement.twins.items[twin].state];
    return hx_scout_spec(&test->spec, &test->enhancement, states);
}

static void the_scout_measures_the_barrier(void **unused) {
    (void)unused;
    chain test;
    hx_state *states[3];
    hx_motion_profile found[3], sliced[3];
    open_chain(&test, SOFT_BOND);
    const hx_run_spec spec = scout_of(&test, states);
    record kept = {0}, again = {0};
    drive(&test.setup, &spec, &(habits){0}, &kept);
    drive(&test.setup, &spec, &(habits){.slice = 7}, &again);
    assert_true(hx_sections_copy(&kept.findings, HX_PROFILES_FINDING, found, sizeof found));
    assert_true(hx_sections_copy(&again.findings, HX_PROFILES_FINDING, sliced, sizeof sliced));
    assert_memory_equal(found, sliced, sizeof found);
    for (int twin = 0; twin < 3; twin++) {
        assert_true(found[twin].is_slow);
        assert_near(hx_curve_value(&found[twin].free_energy, 0), 52, 4 * KT); /* enough for a twin to get over */
    }
    record_close(&again);
    record_close(&kept);
    close_chain(&test);
}

static void a_scout_that_blows_up_finds_nothing_slow(void **unused) {
    (void)unused;
    chain test;
    hx_state *states[3];
    hx_motion_profile found[3];
    open_chain(&test, SOFT_BOND "+0.001*sqrt(0.21-r)");
    const hx_run_spec spec = scout_of(&test, states);
    record kept = {0};
    drive(&test.setup, &spec, &(habits){0}, &kept);
    assert_true(hx_sections_copy(&kept.findings, HX_PROFILES_FINDING, found, sizeof found));
    assert_false(found[0].is_slow || found[1].is_slow || found[2].is_slow);
    assert_int_equal(kept.warning_count, 3);
    record_close(&kept);
    close_chain(&test);
}

/* ---- Springs, whose free energy is 3/2 ln k each ---- */

enum { SPRINGS = 6 };
static const hx_enhancement BRIDGES = {.most_bridges = 3};

static hx_run_spec open_springs(bench *setup, double gap) {
    bench_open(setup, &(toy){.molecules = SPRINGS, .bond_energy = "k*r^2/2", .edge = 5});
    const double stiffnesses[] = {100, 130, 130 * gap, 170 * gap};
    for (int k = 0; k < 4; k++)
        bench_add_state(setup, TEMPERATURE, 0, stiffnesses[k]);
    hx_run_spec spec = hx_run_spec_default(setup->states, 4);
    spec.timestep = 0.02;
    spec.friction = 10;
    spec.steps_per_iteration = 12;
    spec.equilibration_iterations = 80;
    spec.iterations = 1000;
    return spec;
}

/* The times that a walker was seen in the two lower states after the two upper ones, or the other way round. */
static int count_crossings(const hx_samples *samples) {
    const hx_series *series = hx_samples_find(samples, HX_WALKER_STATES_SERIES);
    const size_t walkers = series ? series->row_bytes / sizeof(int32_t) : 4;
    const int32_t *states = series ? series->data : samples->states;
    int crossings = 0;
    for (size_t walker = 0; walker < walkers; walker++) {
        for (int64_t n = 0, side = -1; n < samples->count; n++) {
            const int32_t state = states[n * walkers + walker];
            if (state < 0 || state >= 4)
                continue;
            crossings += side >= 0 && side != state / 2;
            side = state / 2;
        }
    }
    return crossings;
}

static void a_poor_pair_gets_crossed(void **unused) {
    (void)unused;
    const double gap = 8;
    bench setup;
    hx_run_spec spec = open_springs(&setup, gap);
    record plain = {0};
    drive(&setup, &spec, &(habits){0}, &plain);
    assert_true(count_crossings(&plain.samples) < 5);
    record_close(&plain);
    spec.enhancement = &BRIDGES;
    for (spec.nearby_states = 0; spec.nearby_states < 2; spec.nearby_states++) {
        record kept = {0};
        drive(&setup, &spec, &(habits){0}, &kept);
        assert_in_range(counted(&kept, "bridges"), 1, 3);
        assert_true(count_crossings(&kept.samples) > 20);
        check_free_energy(&kept, 1, 1.5 * SPRINGS * log(1.3), 0.1);
        double sums[4] = {0};
        for (int64_t i = 0; i < 4 * kept.samples.count; i++)
            sums[kept.samples.states[i]] += kept.samples.potential_energies[i] / KT / (double)kept.samples.count;
        for (int k = 0; k < 4; k++)
            assert_near(sums[k], 1.5 * SPRINGS, 0.6); /* the spread of one sample is 3 */
        record_close(&kept);
    }
    bench_close(&setup);
}

static void bridges_repeat_to_the_bit(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = open_springs(&setup, 8);
    spec.enhancement = &BRIDGES;
    spec.minimize_evaluations = 20;
    spec.equilibration_iterations = 16; /* they open, and move once */
    spec.iterations = 5;
    record unbroken = {0};
    drive(&setup, &spec, &(habits){0}, &unbroken);
    assert_true(counted(&unbroken, "bridges") > 0);
    check_habits(&setup, &spec, &unbroken);
    record_close(&unbroken);
    bench_close(&setup);
}

static void a_good_ladder_keeps_its_bits_and_so_does_the_first_repeat(void **unused) {
    (void)unused;
    bench setup;
    hx_run_spec spec = open_springs(&setup, 1.3);
    spec.iterations = 10;
    record plain = {0}, kept = {0}, repeated = {0};
    drive(&setup, &spec, &(habits){0}, &plain);
    spec.enhancement = &BRIDGES;
    drive(&setup, &spec, &(habits){0}, &kept);
    assert_int_equal(counted(&kept, "bridges"), 0);
    assert_string_equal(kept.digest, plain.digest);
    spec.replica_count = 8;
    drive(&setup, &spec, &(habits){0}, &repeated);
    for (int64_t n = 0; n < 10; n++) {
        const double *energies = repeated.samples.potential_energies + n * 8;
        assert_memory_equal(energies, plain.samples.potential_energies + n * 4, 4 * sizeof(double));
        assert_true(energies[0] != energies[4]);
    }
    record_close(&repeated);
    record_close(&kept);
    record_close(&plain);
    bench_close(&setup);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_twins_the_barrier_is_never_crossed),
        cmocka_unit_test(twins_keep_each_states_distribution),
        cmocka_unit_test(so_they_do_with_nearby_states_repeats_and_local_moves),
        cmocka_unit_test(twins_repeat_to_the_bit),
        cmocka_unit_test(twins_give_way_to_a_second_bridge),
        cmocka_unit_test(flips_cross_a_barrier_that_the_scout_did_not_see),
        cmocka_unit_test(flips_repeat_to_the_bit),
        cmocka_unit_test(an_atropisomer_never_flips),
        cmocka_unit_test(a_twin_that_keeps_blowing_up_is_given_up),
        cmocka_unit_test(the_scout_measures_the_barrier),
        cmocka_unit_test(a_scout_that_blows_up_finds_nothing_slow),
        cmocka_unit_test(a_poor_pair_gets_crossed),
        cmocka_unit_test(bridges_repeat_to_the_bit),
        cmocka_unit_test(a_good_ladder_keeps_its_bits_and_so_does_the_first_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
