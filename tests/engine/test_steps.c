/* The integrator, and that the fast paths do the same physics as an evaluation. */
#include "physics/random.h"
#include "suite.h"

static void assert_follows(const char *what, const fixture *f, const hx_replica_data *found,
                           const hx_replica_data *expected) {
    assert_int_equal(found->step, expected->step);
    for (int row = 0; f->system->periodic && row < 3; row++)
        for (int column = 0; column < 3; column++)
            assert_close(phrase("%s: box[%d][%d]", what, row, column), found->box.vectors[row][column],
                         expected->box.vectors[row][column], (allowance){1e-6, 0});
    assert_vectors(phrase("%s: positions", what), f, found->positions, expected->positions, is_mixed() ? 2e-5 : 1e-6);
    assert_vectors(phrase("%s: velocities", what), f, found->velocities, expected->velocities,
                   is_mixed() ? 2e-3 : 2e-4);
}

static void follow_cpu(const fixture *f, int64_t first_step, hx_dynamics dynamics) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    hx_replica_data start = f->start;
    start.step = first_step;
    const int32_t row = 1 % f->state_count;
    const hx_replica_id id = add_replica(&device, &start, row, dynamics),
                        twin = add_replica(&cpu, &start, row, dynamics);
    for (int32_t steps = 1; steps < 10; steps += 8) {
        const hx_replica_data found = run_steps(&device, id, steps), expected = run_steps(&cpu, twin, steps);
        assert_follows(phrase("after %ld steps", found.step - first_step), f, &found, &expected);
        assert_on_constraints(f, found.positions, is_mixed() ? 4e-6 : 1.01e-6);
    }
    const hx_replica_report found = report_on(&device, id), expected = report_on(&cpu, twin);
    assert_int_equal(found.step, first_step + 10);
    assert_int_equal(found.atom, -1);
    assert_close("the kinetic energy", found.kinetic_energy, expected.kinetic_energy, (allowance){0.01, 1e-4});
    assert_close("the volume", found.volume, expected.volume, (allowance){0, 1e-6});
}

static void follows_cpu_without_friction(const fixture *f) {
    hx_dynamics dynamics = usual_dynamics(f, 0);
    dynamics.friction = 0;
    follow_cpu(f, 0, dynamics);
}

/* The same noise and volume moves, at a step count that needs more than 32 bits. */
static void follows_cpu_with_noise(const fixture *f) {
    hx_dynamics dynamics = usual_dynamics(f, 0x80000005);
    dynamics.friction = 20;
    dynamics.retry = 3;
    follow_cpu(f, 5000000000 - 4, dynamics);
}

static void free_atoms_obey_the_formula(const fixture *f) {
    const rig device = open_rig(f);
    hx_dynamics dynamics = usual_dynamics(f, 9);
    dynamics.friction = 50;
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f), dynamics);
    const real3 *forces = as_vectors(evaluate(&device, id, last_row(f)).forces);
    const hx_replica_data expected = copy_frame(f, &f->start);
    const double dt = dynamics.timestep, kept = exp(-50 * dt), kt = HX_BOLTZMANN * f->states[last_row(f)]->temperature;
    for (int32_t atom = 0; atom < f->system->atom_count; atom++) {
        real3 *x = as_vectors(expected.positions) + atom, *v = as_vectors(expected.velocities) + atom;
        const double mass = f->system->masses[atom];
        const real3 noise = hx_gaussian3(hx_random(dynamics.seed, 9, 0, atom, HX_RANDOM_THERMOSTAT, 0));
        *v = hx_add_scaled(*v, forces[atom], dt / mass);
        *x = hx_add_scaled(*x, *v, dt / 2);
        *v = hx_add_scaled(hx_scale(*v, kept), noise, sqrt((1 - kept * kept) * kt / mass));
        *x = hx_add_scaled(*x, *v, dt / 2);
    }
    const hx_replica_data found = run_steps(&device, id, 1);
    assert_vectors("positions", f, found.positions, expected.positions, is_mixed() ? 2e-7 : 1e-11);
    assert_vectors("velocities", f, found.velocities, expected.velocities, is_mixed() ? 1e-6 : 1e-9);
}

static void assert_probe(const char *what, const rig *cpu, const hx_step_probe *probe, int32_t row) {
    const hx_replica_data used = {.positions = probe->positions,
                                  .box = cpu->fixture->system->periodic ? probe->box : cpu->fixture->start.box};
    assert_forces(what, cpu->fixture, probe->forces, evaluate_frame(cpu, &used, row).forces);
}

/* Replicas in neighbouring states trade places between rounds. Rounds end on a volume move, just after one, and in the
 * middle of a period. */
static void same_physics_as_cpu(const fixture *f) {
    enum { REPLICAS = 3, ROUNDS = 4 };
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t short_rounds[ROUNDS] = {25, 1, 1, 33}, long_rounds[ROUNDS] = {500, 1, 1, 511};
    const int32_t count = suite.effort == EFFORT_LIGHT ? 2 : REPLICAS;
    hx_replica_id ids[REPLICAS];
    int32_t rows[REPLICAS];
    hx_step_probe *probes = scratch(count, sizeof *probes);
    for (int i = 0; i < count; i++) {
        rows[i] = i % f->state_count;
        ids[i] = add_replica(&device, &f->start, rows[i], usual_dynamics(f, i));
        probes[i] = make_probe(f);
    }
    for (int round = 0; round < ROUNDS; round++) {
        const int a = round % (count - 1), b = a + 1, row = rows[a];
        rows[a] = rows[b];
        rows[b] = row;
        const hx_state_id swapped[2] = {device.states[rows[a]], device.states[rows[b]]};
        assert_ok(hx_context_assign(device.context, ids + a, swapped, 2, &last_error));
        const int32_t steps = (suite.effort == EFFORT_FULL ? long_rounds : short_rounds)[round];
        assert_ok(hx_context_step(device.context, ids, count, steps, probes, &last_error));
        for (int i = 0; i < count; i++) {
            assert_healthy(&device, ids[i]);
            assert_probe(phrase("round %d, replica %d, as used in its last step", round, i), &cpu, &probes[i], rows[i]);
        }
    }
    const double *matrix = energy_matrix(&device, ids, count);
    bool volume_moved = false;
    for (int i = 0; i < count; i++) {
        const hx_replica_data frame = read_replica(&device, ids[i]);
        assert_row(phrase("replica %d", i), &cpu, &frame, matrix + (size_t)i * f->state_count);
        assert_on_constraints(f, frame.positions, is_mixed() ? 4e-6 : 1.01e-6);
        volume_moved |= frame.box.vectors[0][0] != f->start.box.vectors[0][0];
    }
    assert_true(volume_moved || f->system->barostat.kind == HX_BAROSTAT_NONE);
}

/* Rounding decides whether such a pair counts. */
static bool has_pair_at_cutoff(const fixture *f, const hx_step_probe *probe) {
    const hx_pbc pbc = pbc_of(&probe->box);
    const real3 *x = as_vectors(probe->positions);
    for (int32_t i = 0; i < f->system->atom_count; i++)
        for (int32_t j = 0; j < i; j++)
            if (fabs(sqrt(hx_norm2(hx_minimum_image(&pbc, hx_sub(x[i], x[j])))) - f->system->periodic_cutoff) < 2e-6)
                return true;
    return false;
}

/* Atoms cross a cutoff in 25 steps, and the box changes by up to a tenth, so any list soon goes stale. */
static void fast_atoms_miss_no_pair(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    hx_replica_data frame = copy_frame(f, &f->start);
    frame.barostat.volume_steps[0] = 1.5;
    for (int32_t atom = 0; atom < f->system->atom_count; atom++)
        as_vectors(frame.velocities)[atom] = hx_scale(random_vector(11, atom), atom % 10 ? 2 : 12);
    hx_dynamics dynamics = usual_dynamics(f, 0);
    dynamics.friction = 0;
    const hx_replica_id id = add_replica(&device, &frame, 0, dynamics);
    hx_step_probe *probe = scratch(1, sizeof *probe);
    *probe = make_probe(f);
    const int rounds = (int[]){5, 20, 100}[suite.effort];
    int compared = 0;
    for (int round = 0, step = 0; round < rounds; round++) {
        const int32_t steps = (int32_t[]){25, 11, 8, 6, 3, 22}[round % 6];
        assert_ok(hx_context_step(device.context, &id, 1, steps, probe, &last_error));
        assert_healthy(&device, id);
        step += steps;
        if (has_pair_at_cutoff(f, probe))
            continue;
        assert_probe(phrase("step %d", step - 1), &cpu, probe, 0);
        compared++;
    }
    assert_true(compared > rounds / 2);
}

static real3 mean_velocity(const fixture *f, const hx_replica_data *frame) {
    real3 momentum = {0, 0, 0};
    double mass = 0;
    for (int32_t atom = 0; atom < f->system->atom_count; atom++) {
        momentum = hx_add_scaled(momentum, as_vectors(frame->velocities)[atom], f->system->masses[atom]);
        mass += f->system->masses[atom];
    }
    return hx_scale(momentum, 1 / mass);
}

static void momentum_is_removed_on_time(const fixture *f) {
    const rig device = open_rig(f);
    hx_replica_data frame = copy_frame(f, &f->start);
    for (int32_t atom = 0; atom < f->system->atom_count; atom++)
        as_vectors(frame.velocities)[atom].y += 0.5;
    frame.step = f->system->centre_of_mass_frequency - 2;
    hx_dynamics dynamics = usual_dynamics(f, 0);
    dynamics.friction = 0;
    const hx_replica_id id = add_replica(&device, &frame, 0, dynamics);
    const hx_replica_data before = run_steps(&device, id, 2), after = run_steps(&device, id, 1);
    assert_close("the drift before its removal", mean_velocity(f, &before).y, mean_velocity(f, &frame).y,
                 (allowance){1e-5, 0});
    assert_close("the drift after its removal", sqrt(hx_norm2(mean_velocity(f, &after))), 0, (allowance){1e-5, 0});
}

static void assigning_scales_velocities(const fixture *f) {
    const rig device = open_rig(f);
    const hx_replica_id id = add_replica(&device, &f->start, 0, usual_dynamics(f, 0));
    const hx_replica_data expected = read_replica(&device, id);
    assert_ok(hx_context_assign(device.context, &id, &device.states[last_row(f)], 1, &last_error));
    double kinetic_energy = 0;
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++) {
        expected.velocities[i] *= sqrt(f->states[last_row(f)]->temperature / f->states[0]->temperature);
        kinetic_energy += f->system->masses[i / 3] * expected.velocities[i] * expected.velocities[i] / 2;
    }
    const hx_replica_data found = read_replica(&device, id);
    assert_vectors("positions", f, found.positions, expected.positions, 0);
    assert_vectors("velocities", f, found.velocities, expected.velocities, is_mixed() ? 1e-6 : 1e-12);
    assert_close("the kinetic energy", report_on(&device, id).kinetic_energy, kinetic_energy, (allowance){0, 1e-5});
}

static void constraining_repairs_a_frame(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const hx_replica_data rough = copy_frame(f, &f->start);
    real3 *x = as_vectors(rough.positions), *v = as_vectors(rough.velocities);
    for (int32_t atom = 0; atom < f->system->atom_count; atom++) {
        x[atom] = hx_add_scaled(x[atom], random_vector(9, atom), 0.004);
        v[atom] = f->system->masses[atom] > 0 ? random_vector(10, atom) : v[atom];
    }
    const hx_replica_id id = add_replica(&device, &rough, 0, usual_dynamics(f, 0));
    const hx_replica_id twin = add_replica(&cpu, &rough, 0, usual_dynamics(f, 0));
    assert_ok(hx_context_constrain(device.context, &id, 1, &last_error));
    assert_ok(hx_context_constrain(cpu.context, &twin, 1, &last_error));
    assert_healthy(&device, id);
    const hx_replica_data found = read_replica(&device, id), expected = read_replica(&cpu, twin);
    assert_on_constraints(f, found.positions, is_mixed() ? 4e-6 : 1.01e-6);
    assert_follows("constrained", f, &found, &expected);
    assert_vectors("the move onto the constraints", f, found.positions, rough.positions, 0.007);
    x = as_vectors(found.positions), v = as_vectors(found.velocities);
    for (int32_t c = 0; c < f->system->constraints.count; c++) {
        const int32_t i = f->system->constraints.all[c].atoms[0], j = f->system->constraints.all[c].atoms[1];
        assert_close(phrase("the rate at which atoms %d and %d part", i, j),
                     hx_dot(hx_sub(x[i], x[j]), hx_sub(v[i], v[j])), 0, (allowance){5e-6, 0});
    }
}

/* Takes one step. The kinetic energy is the mean of those half a step before and after. */
static double total_energy(const rig *device, hx_replica_id id) {
    const double first = evaluate(device, id, 0).energy + report_on(device, id).kinetic_energy / 2;
    run_steps(device, id, 1);
    return first + report_on(device, id).kinetic_energy / 2;
}

static void energy_is_conserved(const fixture *f) {
    const rig device = open_rig(f);
    const hx_dynamics dynamics = {.timestep = 0.0005, .constraint_tolerance = 1e-6};
    const hx_replica_id id = add_replica(&device, &f->start, 0, dynamics);
    run_steps(&device, id, 1);
    const double initial = total_energy(&device, id);
    for (int block = 1; block <= 4; block++) {
        const hx_replica_data frame = run_steps(&device, id, 249);
        assert_close(phrase("the total energy after %d steps", 250 * block), total_energy(&device, id), initial,
                     (allowance){0.002 * f->system->atom_count, 0});
        for (int32_t atom = 0; atom < f->system->atom_count; atom++)
            if (f->system->masses[atom] == 0 && f->system->site_count == 0)
                assert_close("the move of a fixed atom", frame.positions[3 * atom], f->start.positions[3 * atom],
                             (allowance){1e-6, 0});
    }
}

/* At this friction, samples 20 steps apart are all but independent. */
static void reaches_the_temperature(const fixture *f) {
    const int samples = suite.effort == EFFORT_FULL ? 2000 : 150;
    const rig device = open_rig(f);
    hx_dynamics dynamics = usual_dynamics(f, 0);
    dynamics.friction = 50;
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f), dynamics);
    run_steps(&device, id, 200);
    double sum = 0;
    for (int i = 0; i < samples; i++) {
        assert_ok(hx_context_step(device.context, &id, 1, 20, NULL, &last_error));
        sum += report_on(&device, id).kinetic_energy;
    }
    /* The thermostat soon gives back what is taken of the total momentum. */
    const double freedoms = (double)hx_system_degrees_of_freedom(f->system) +
                            (f->system->centre_of_mass_frequency > 0 ? 3 * (1 - exp(-2)) : 0);
    assert_close("the temperature", 2 * sum / (samples * freedoms * HX_BOLTZMANN), f->states[last_row(f)]->temperature,
                 (allowance){0, 0.003 + 4 * sqrt(2 / (samples * freedoms))});
}

#define OTHERS                                                                                                         \
    "cloud all-pairs restrained tables centroids gbsa gbsa-cloud gb gb-cloud gb-brine typed sites networks "           \
    "anisotropic membrane membrane-volume structure structure-box variables variables-box"
#define CASES "rbfe-vacuum hydration-vacuum alanine-umbrella rbfe-solvent hydration alanine-rest2 triclinic-charged"

const test_entry step_tests[] = {
    {"steps/formula", free_atoms_obey_the_formula, {"gas-33", "vapour-1 vapour-33"}},
    {"steps/constrain", constraining_repairs_a_frame, {"droplet solution", "networks sites"}},
    {"steps/assign", assigning_scales_velocities, {"droplet solution"}},
    {"steps/no_friction", follows_cpu_without_friction, {"droplet brine solution", OTHERS, CASES}},
    {"steps/noise", follows_cpu_with_noise, {"droplet brine solution", OTHERS, "rbfe-vacuum rbfe-solvent"}},
    {"steps/momentum", momentum_is_removed_on_time, {"droplet brine"}},
    {"steps/same_physics",
     same_physics_as_cpu,
     {"droplet solution", "brine cloud sites structure structure-box variables variables-box",
      "transfer transfer-typed transfer-vacuum transfer-born swap swap-custom dispersion dispersion-transfer " CASES
      " lj-switch"}},
    {"steps/no_pair_missed", fast_atoms_miss_no_pair, {"plasma"}},
    {"steps/conservation", energy_is_conserved, {NULL, "restrained networks gbsa gb sites-vacuum structure"}},
    {"steps/temperature", reaches_the_temperature, {NULL, "droplet networks"}},
    {0},
};
