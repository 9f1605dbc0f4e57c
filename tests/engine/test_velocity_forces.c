/* Steps of Systems with velocity forces. tests/python has the physics of the examples. */
#include "particles.h"

#include <string.h>

/* ---- A swarm that reads every variable, beside ordinary forces. Its first atoms are a clump that overfills lists. */

enum { SWARM = 200, CLUMP = 70, MASSLESS = 100, REMOVAL_FREQUENCY = 4 };
enum { QUIET, NOISY, SINGULAR };

static const double long_cutoff = 1, short_cutoff = 0.7, push = 3, swarm_temperature = 150;

static double size_of(int32_t atom) {
    return 1 + atom % 5 * 0.25;
}

static double drive_of(int32_t atom) {
    return atom % 3;
}

static const char *ordinary_forces(void) {
    char *xml = scratch(SWARM + 100, sizeof "<Particle/>");
    char *end = stpcpy(xml, "<Force type='CustomNonbondedForce' version='3' method='2' cutoff='0.9' "
                            "energy='2*(0.9-r)^2'><PerParticleParameters/><Particles>");
    for (int atom = 0; atom < SWARM; atom++)
        end = stpcpy(end, "<Particle/>");
    sprintf(end,
            "</Particles><Exclusions/></Force>"
            "<Force type='HarmonicBondForce' version='2' usesPeriodic='0'><Bonds>"
            "<Bond p1='0' p2='1' d='0.3' k='50'/></Bonds></Force>"
            "<Force type='CMMotionRemover' version='1' frequency='%d'/>",
            REMOVAL_FREQUENCY);
    return xml;
}

static void stir(fixture *f) {
    real3 *x = as_vectors(f->start.positions), *v = as_vectors(f->start.velocities);
    const hx_pbc pbc = pbc_of(&f->start.box);
    for (int32_t atom = 0; atom < SWARM; atom++) {
        if (atom < CLUMP)
            x[atom] = hx_scale(random_vector(6, atom), 0.25);
        else if (atom % 2)
            x[atom] = hx_add(x[atom], hx_pbc_cartesian(&pbc, hx_real3(atom % 7 - 3, 40, -atom)));
        if (atom != MASSLESS)
            v[atom] = hx_add(random_vector(7, atom), hx_real3(0.5, 0, 0));
    }
}

static fixture *make_swarm(void) {
    double masses[SWARM], sizes[SWARM], drives[SWARM];
    for (int32_t atom = 0; atom < SWARM; atom++) {
        masses[atom] = atom == MASSLESS ? 0 : 4 + atom % 4;
        sizes[atom] = size_of(atom);
        drives[atom] = drive_of(atom);
    }
    const hx_velocity_force_text parts[] = {
        {.radial = "push*size1*w/size2 - w^2*vr + noise*w*gaussian*sqrt(kT/dt)",
         .pair = {"w*(vx2-vx1)*dy", "w*vy1*mass2/(1+mass1)", "w*(vz2*dx + dz*ex*ey*ez + noise*gaussian_z)"},
         .definitions = "w = 1 - r",
         .cutoff = long_cutoff,
         .periodic = true,
         .parameter_count = 1,
         .parameter_names = (const char *[]){"size"},
         .particle_count = SWARM,
         .parameters = (const double *[]){sizes},
         .global_count = 2,
         .globals = (const hx_global[]){{"push", 1}, {"noise", 0}}},
        {.radial = "(0.7-r)*(drive1 + 100*dt + noise*uniform)",
         .cutoff = short_cutoff,
         .periodic = true,
         .body = {"(drive-speed)*vx + noise*gaussian_x", "mass*sin(x/9) - vy + sqrt(push)",
                  "vz*temperature/300 + kT*dt*(y+z)/100 + noise*(gaussian+uniform)"},
         .parameter_count = 1,
         .parameter_names = (const char *[]){"drive"},
         .particle_count = SWARM,
         .parameters = (const double *[]){drives}},
    };
    const hx_box box = {{{6, 0, 0}, {-1.5, 5, 0}, {2, 1, 2.6}}};
    fixture *f = make_particles(&(particle_recipe){SWARM, box, masses, ordinary_forces(), 2, parts, NULL});
    add_particle_state(f, swarm_temperature, (const double[]){push, 0});
    add_particle_state(f, 200, (const double[]){2, 1});
    add_particle_state(f, 200, (const double[]){-1, 0});
    stir(f);
    return f;
}

static real3 pair_force_by_hand(const fixture *f, const hx_replica_data *frame, int32_t i, int32_t j) {
    const real3 *x = as_vectors(frame->positions), *v = as_vectors(frame->velocities);
    const double *masses = f->system->masses;
    const real3 d = shortest_separation(&frame->box, x[j], x[i]);
    const double r = sqrt(hx_norm2(d)), w = fmax(long_cutoff - r, 0);
    const real3 e = hx_scale(d, 1 / r);
    const double radial = push * size_of(i) * w / size_of(j) - w * w * hx_dot(hx_sub(v[i], v[j]), e) +
                          fmax(short_cutoff - r, 0) * (drive_of(i) + 100 * f->timestep);
    const real3 rest = {(v[j].x - v[i].x) * d.y, v[i].y * masses[j] / (1 + masses[i]),
                        v[j].z * d.x + d.z * e.x * e.y * e.z};
    return hx_add_scaled(hx_scale(rest, w), e, radial);
}

static real3 *forces_by_hand(const rig *cpu, const hx_replica_data *frame) {
    const fixture *f = cpu->fixture;
    real3 *forces = as_vectors(evaluate_frame(cpu, frame, QUIET).forces);
    for (int32_t i = 0; i < SWARM; i++) {
        for (int32_t j = i + 1; j < SWARM; j++) {
            const real3 force = pair_force_by_hand(f, frame, i, j);
            forces[i] = hx_add(forces[i], force);
            forces[j] = hx_sub(forces[j], force);
        }
        const real3 x = as_vectors(frame->positions)[i], v = as_vectors(frame->velocities)[i];
        const real3 body = {(drive_of(i) - sqrt(hx_norm2(v))) * v.x,
                            f->system->masses[i] * sin(x.x / 9) - v.y + sqrt(push),
                            swarm_temperature * (v.z / 300 + HX_BOLTZMANN * f->timestep * (x.y + x.z) / 100)};
        forces[i] = hx_add_scaled(forces[i], body, i != MASSLESS);
    }
    return forces;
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

/* Returns the forces of the first kick. */
static real3 *step_by_hand(const rig *cpu, hx_replica_data *frame) {
    const fixture *f = cpu->fixture;
    real3 *x = as_vectors(frame->positions), *v = as_vectors(frame->velocities), *forces[2];
    const real3 removed = hx_scale(mean_velocity(f, frame), frame->step++ % REMOVAL_FREQUENCY == 0);
    for (int kick = 0; kick < 2; kick++) {
        forces[kick] = forces_by_hand(cpu, frame);
        for (int32_t atom = 0; atom < SWARM; atom++) {
            if (atom == MASSLESS)
                continue;
            v[atom] = hx_add_scaled(v[atom], forces[kick][atom], f->timestep / 2 / f->system->masses[atom]);
            if (kick == 0) {
                v[atom] = hx_sub(v[atom], removed);
                x[atom] = hx_add_scaled(x[atom], v[atom], f->timestep);
            }
        }
    }
    return forces[0];
}

static void assert_frames_agree(const fixture *f, const hx_replica_data *found, const hx_replica_data *expected) {
    assert_int_equal(found->step, expected->step);
    assert_vectors("positions", f, found->positions, expected->positions, is_mixed() ? 5e-6 : 1e-9);
    assert_vectors("velocities", f, found->velocities, expected->velocities, is_mixed() ? 3e-5 : 1e-8);
}

static void is_velocity_verlet(const fixture *unused) {
    (void)unused;
    enum { STEPS = 6 };
    fixture *f = make_swarm();
    const rig r = open_rig(f), cpu = open_cpu_rig(f);
    hx_replica_data expected = copy_frame(f, &f->start);
    for (int step = 1; step < STEPS; step++)
        step_by_hand(&cpu, &expected);
    const hx_replica_data probed = copy_frame(f, &expected);
    const real3 *forces = step_by_hand(&cpu, &expected);

    const hx_replica_id id = add_replica(&r, &f->start, QUIET, usual_dynamics(f, 0));
    hx_step_probe probe = make_probe(f);
    assert_ok(hx_context_step(r.context, &id, 1, STEPS, &probe, &last_error));
    const hx_replica_data found = read_replica(&r, id);
    assert_frames_agree(f, &found, &expected);
    assert_vectors("the probe's positions", f, probe.positions, probed.positions, is_mixed() ? 5e-6 : 1e-9);
    assert_forces("the probe", f, probe.forces, (const double *)forces);
    assert_memory_equal(&probe.box, &f->start.box, sizeof probe.box);
    free_particles(f);
}

static void assert_same_as_cpu(const fixture *f, int32_t row) {
    const rig r = open_rig(f), cpu = open_cpu_rig(f);
    hx_replica_data start = f->start;
    start.step = 20; /* so that a sort falls within the steps */
    const hx_replica_data found = run_steps(&r, add_replica(&r, &start, row, usual_dynamics(f, 3)), 10);
    const hx_replica_data expected = run_steps(&cpu, add_replica(&cpu, &start, row, usual_dynamics(f, 3)), 10);
    assert_frames_agree(f, &found, &expected);
}

static void same_noise_as_cpu(const fixture *unused) {
    (void)unused;
    fixture *f = make_swarm();
    assert_same_as_cpu(f, NOISY);
    free_particles(f);
}

static void same_bits_however_split(const fixture *unused) {
    (void)unused;
    enum { STEPS = 75, COMPANY = 3 };
    fixture *f = make_swarm();
    const rig r = open_rig(f), other = open_rig(f);
    const hx_dynamics dynamics = usual_dynamics(f, 1);
    const hx_replica_data expected = run_steps(&r, add_replica(&r, &f->start, NOISY, dynamics), STEPS);

    hx_replica_id ids[COMPANY];
    for (int i = 0; i < COMPANY; i++)
        ids[i] = add_replica(&r, &f->start, i == 2 ? QUIET : NOISY, usual_dynamics(f, i));
    run_steps(&r, ids[1], 1);
    assert_ok(hx_context_step(r.context, ids, COMPANY, 24, NULL, &last_error));
    evaluate(&r, ids[1], QUIET);
    assert_ok(hx_context_step(r.context, ids, 2, 7, NULL, &last_error));
    void *snapshot = scratch(hx_context_describe(r.context).snapshot_bytes, 1);
    assert_ok(hx_context_save(r.context, ids[1], snapshot, &last_error));
    assert_ok(hx_context_finish(r.context, &last_error));

    const hx_replica_id moved = add_replica(&other, &expected, NOISY, dynamics);
    assert_ok(hx_context_restore(other.context, moved, snapshot, &last_error));
    const hx_replica_data found = run_steps(&other, moved, STEPS - 32);
    assert_same_bits("split, in company and restored", f, &found, &expected);
    free_particles(f);
}

static void a_fault_stops_one_replica(const fixture *unused) {
    (void)unused;
    fixture *f = make_swarm();
    const rig r = open_rig(f);
    const hx_replica_id ids[] = {add_replica(&r, &f->start, SINGULAR, usual_dynamics(f, 0)),
                                 add_replica(&r, &f->start, NOISY, usual_dynamics(f, 0))};
    assert_ok(hx_context_step(r.context, ids, 2, 4, NULL, &last_error));
    const hx_replica_report report = report_on(&r, ids[0]);
    assert_int_equal(report.fault, HX_BLOWN_UP);
    assert_int_equal(report.step, 0);
    assert_int_equal(report.atom, 0);
    assert_vectors("the stopped frame", f, read_replica(&r, ids[0]).positions, f->start.positions, 1e-10);

    const hx_replica_data found = read_replica(&r, ids[1]);
    assert_ok(hx_context_assign(r.context, ids, &r.states[NOISY], 1, &last_error));
    assert_ok(hx_context_write(r.context, ids[0], &f->start, &last_error));
    const hx_replica_data rewritten = run_steps(&r, ids[0], 4);
    assert_same_bits("beside a fault, and after one", f, &found, &rewritten);
    free_particles(f);
}

/* ---- Dimers without a box or any other force, whose probes show the random numbers ---- */

enum { DIMERS = 500, DRAWN_STEPS = 4 };

static fixture *make_dimers(void) {
    const hx_velocity_force_text parts[] = {
        {.pair = {"first*gaussian", "first*sqrt(12)*(uniform-0.5)", "first*gaussian_y"},
         .cutoff = 1,
         .global_count = 3,
         .globals = (const hx_global[]){{"first", 0}, {"second", 0}, {"alone", 0}}},
        {.pair = {"second*gaussian", "second*gaussian_x", "second*gaussian_z"},
         .cutoff = 1,
         .body = {"alone*gaussian", "alone*gaussian_x", "alone*gaussian_y"}},
    };
    const hx_box box = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    fixture *f = make_particles(&(particle_recipe){2 * DIMERS, box, NULL, NULL, 2, parts, NULL});
    for (int row = 0; row < 3; row++)
        add_particle_state(f, 300, (const double[]){row == 0, row == 1, row == 2});
    for (int32_t atom = 0; atom < 2 * DIMERS; atom++) {
        const int dimer = atom % DIMERS, row = dimer / 20;
        as_vectors(f->start.positions)[atom] = hx_real3(3 * (dimer % 20 - 10), 3 * row, atom < DIMERS ? -0.2 : 0.2);
    }
    return f;
}

/* Appends three series of DRAWN_STEPS * DIMERS numbers: the components of the force on each dimer's first atom. */
static void draw_series(const rig *r, int32_t row, uint32_t stream, int64_t first_step, double ***next) {
    hx_replica_data start = r->fixture->start;
    start.step = first_step;
    const hx_replica_id id = add_replica(r, &start, row, usual_dynamics(r->fixture, stream));
    for (int axis = 0; axis < 3; axis++)
        (*next)[axis] = scratch(DRAWN_STEPS * DIMERS, sizeof(double));
    for (int step = 0; step < DRAWN_STEPS; step++) {
        hx_step_probe probe = make_probe(r->fixture);
        assert_ok(hx_context_step(r->context, &id, 1, 1, &probe, &last_error));
        assert_healthy(r, id);
        for (int k = 0; k < 3 * DIMERS; k++) {
            (*next)[k % 3][step * DIMERS + k / 3] = probe.forces[k];
            assert_true(row == 2 || probe.forces[k] == -probe.forces[3 * DIMERS + k]);
        }
    }
    *next += 3;
}

static void random_numbers_are_shared_and_independent(const fixture *unused) {
    (void)unused;
    enum { SERIES = 15, LENGTH = DRAWN_STEPS * DIMERS };
    fixture *f = make_dimers();
    const rig r = open_rig(f);
    double *series[SERIES], **next = series;
    for (int32_t row = 0; row < 3; row++)
        draw_series(&r, row, 0, 0, &next);
    draw_series(&r, 0, 1, 0, &next);
    draw_series(&r, 0, 0, 1, &next);
    const double five_errors = 5 / sqrt(LENGTH);
    for (int a = 0; a < SERIES; a++) {
        double mean = 0;
        for (int k = 0; k < LENGTH; k++)
            mean += series[a][k] / LENGTH;
        assert_close(phrase("the mean of series %d", a), mean, 0, (allowance){five_errors, 0});
        for (int b = a; b < SERIES; b++) {
            double product = 0;
            for (int k = 0; k < LENGTH; k++)
                product += series[a][k] * series[b][k] / LENGTH;
            assert_close(phrase("series %d times %d", a, b), product, a == b,
                         (allowance){five_errors, five_errors / 2});
        }
    }
    assert_same_as_cpu(f, 0);
    free_particles(f);
}

/* Langevin's equation as a body force. The variance that the two kicks leave a free particle is known exactly. */
static void body_force_alone(const fixture *unused) {
    (void)unused;
    enum { COUNT = 250 };
    const hx_velocity_force_text langevin = {
        .body = {"-10*vx + s*gaussian_x", "-10*vy + s*gaussian_y", "-10*vz + s*gaussian_z"},
        .definitions = "s = sqrt(20*kT/dt)"};
    const hx_box box = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    fixture *f = make_particles(&(particle_recipe){COUNT, box, NULL, NULL, 1, &langevin, NULL});
    add_particle_state(f, 300, NULL);
    assert_same_as_cpu(f, 0);
    const rig r = open_rig(f);
    const hx_replica_id id = add_replica(&r, &f->start, 0, usual_dynamics(f, 0));
    const double lost = 10 * f->timestep / 2, kept = (1 - lost) * (1 - lost);
    const double expected = 300 * (kept * (2 - lost) / (1 + kept) + lost);
    double temperature = 0;
    run_steps(&r, id, 50);
    for (int sample = 0; sample < 40; sample++) {
        run_steps(&r, id, 30);
        temperature += report_on(&r, id).kinetic_energy / (1.5 * COUNT * HX_BOLTZMANN) / 40;
    }
    assert_close("the temperature", temperature, expected, (allowance){0, 4 * sqrt(2.0 / (3 * COUNT * 40))});
    free_particles(f);
}

const test_entry velocity_force_tests[] = {
    {"velocity/is_velocity_verlet", is_velocity_verlet, {"own"}},
    {"velocity/same_noise_as_cpu", same_noise_as_cpu, {"own"}},
    {"velocity/same_bits_however_split", same_bits_however_split, {"own"}},
    {"velocity/fault", a_fault_stops_one_replica, {"own"}},
    {"velocity/random_numbers", random_numbers_are_shared_and_independent, {NULL, "own"}},
    {"velocity/body_force_alone", body_force_alone, {NULL, "own"}},
    {0},
};
