/* Local MD. */
#include "engine/local.h"
#include "physics/random.h"
#include "sampling.h"

#include <string.h>

static int32_t move_locally(const rig *r, hx_replica_id id, const hx_local_move *move) {
    int32_t *free_count = scratch(1, sizeof *free_count);
    assert_ok(hx_local_check(r->fixture->system, move, &last_error));
    assert_ok(hx_context_step_local(r->context, &id, 1, move, free_count, &last_error));
    assert_healthy(r, id);
    return *free_count;
}

/* Over every image nearby. */
static real3 shortest(const fixture *f, const hx_replica_data *frame, int32_t from, int32_t to) {
    const hx_pbc pbc = pbc_of(&frame->box);
    const real3 d = hx_sub(as_vectors(frame->positions)[to], as_vectors(frame->positions)[from]);
    if (!f->system->periodic)
        return d;
    const real3 near = hx_minimum_image(&pbc, d);
    real3 best = near;
    for (int k = 0; k < 125; k++) {
        const int column = k % 5 - 2, row = k / 5 % 5 - 2, layer = k / 25 - 2;
        const real3 image = hx_add(near, hx_pbc_cartesian(&pbc, hx_real3(column, row, layer)));
        best = hx_norm2(image) < hx_norm2(best) ? image : best;
    }
    return best;
}

static bool has_moved(const hx_replica_data *before, const hx_replica_data *after, int32_t atom) {
    const real3 change = hx_sub(as_vectors(after->positions)[atom], as_vectors(before->positions)[atom]);
    const real3 kick = hx_sub(as_vectors(after->velocities)[atom], as_vectors(before->velocities)[atom]);
    return hx_norm2(change) > 0 || hx_norm2(kick) > 0;
}

/* The heaviest atom that constraints lead to. */
static int32_t *leaders_of(const hx_system *system) {
    int32_t *leaders = scratch(system->atom_count, sizeof *leaders);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        leaders[atom] = atom;
    for (int pass = 0; pass < 8; pass++) {
        for (const hx_constraint *c = system->constraints.all; c < system->constraints.all + system->constraints.count;
             c++) {
            const int32_t a = leaders[c->atoms[0]], b = leaders[c->atoms[1]];
            const bool first =
                system->masses[a] > system->masses[b] || (system->masses[a] == system->masses[b] && a < b);
            leaders[c->atoms[0]] = leaders[c->atoms[1]] = first ? a : b;
        }
    }
    return leaders;
}

/* Works out the selection, and one step without friction of each free atom that has no constraint. */
static void a_step_follows_the_rule(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const hx_system *system = f->system;
    const int32_t row = 1 % f->state_count, references[] = {1, 0, first_ion(f)}, *leaders = leaders_of(system);
    const hx_local_move move = {references, 3, 0.2, 0.6, 300, 1};
    const double thermal_energy = HX_BOLTZMANN * f->states[row]->temperature;
    const real3 *forces = as_vectors(evaluate_frame(&cpu, &f->start, row).forces);
    bool *is_constrained = scratch(system->atom_count, sizeof(bool));
    for (int32_t end = 0; end < 2 * system->constraints.count; end++)
        is_constrained[system->constraints.all[end / 2].atoms[end % 2]] = true;
    hx_replica_data start = f->start;
    start.step = 350; /* when a global step would move the volume and remove the momentum */
    int restrained = 0, frozen = 0;
    for (uint32_t stream = 0; stream < 4 || restrained == 0; stream++) {
        assert_true(stream < 100);
        hx_dynamics dynamics = usual_dynamics(f, stream);
        dynamics.friction = 0;
        const hx_replica_id id = add_replica(&device, &start, row, dynamics);
        const hx_replica_data before = read_replica(&device, id);
        int32_t free_count = move_locally(&device, id, &move);
        const hx_replica_data after = read_replica(&device, id);
        assert_int_equal(after.step, start.step + 1);
        assert_memory_equal(&after.box, &before.box, sizeof after.box);
        assert_on_constraints(f, after.positions, 2e-5);

        const hx_random_block choice = hx_random(dynamics.seed, stream, start.step, 0, HX_RANDOM_LOCAL_REFERENCE, 0);
        const int32_t reference = references[(int)(3 * hx_uniform_double(choice.x))];
        for (int32_t atom = 0; atom < system->atom_count; atom++) {
            if (system->masses[atom] == 0)
                continue;
            const real3 d = shortest(f, &start, reference, leaders[atom]);
            const double r = sqrt(hx_norm2(d)), excess = fmax(r - 0.2 - 0.4 * hx_uniform(choice.y), 0);
            const hx_random_block luck =
                hx_random(dynamics.seed, stream, start.step, (uint32_t)leaders[atom], HX_RANDOM_LOCAL_SELECTION, 0);
            const bool is_free = leaders[atom] != leaders[reference] &&
                                 hx_uniform(luck.x) < exp(-move.stiffness / 4 * pow(excess, 4) / thermal_energy);
            assert_int_equal(has_moved(&before, &after, atom), is_free);
            free_count -= is_free;
            frozen += !is_free;
            if (!is_free || is_constrained[atom])
                continue;
            restrained += excess > 0.2;
            const real3 force = hx_add_scaled(forces[atom], d, -move.stiffness * pow(excess, 3) / r);
            const real3 expected =
                hx_add_scaled(as_vectors(start.velocities)[atom], force, f->timestep / system->masses[atom]);
            assert_close(phrase("the error in atom %d's velocity", atom),
                         sqrt(hx_norm2(hx_sub(as_vectors(after.velocities)[atom], expected))), 0, (allowance){2e-5, 0});
        }
        assert_int_equal(free_count, 0);
    }
    assert_true(frozen > 0);
}

/* Local and global steps in turn, beside another replica and alone, and across a snapshot. */
static void moves_repeat_and_match_the_cpu(const fixture *f) {
    const rig rigs[] = {open_rig(f), open_cpu_rig(f)};
    const hx_local_move move = {(const int32_t[]){0, 1, first_ion(f)}, 3, 0.3, 0.7, 1000, 6};
    hx_replica_data ends[2];
    for (int engine = 0; engine < 2; engine++) {
        const rig *r = &rigs[engine];
        const hx_replica_id ids[] = {add_replica(r, &f->start, 0, usual_dynamics(f, 1)),
                                     add_replica(r, &f->start, last_row(f), usual_dynamics(f, 2))};
        for (int turn = 0; turn < 2; turn++) {
            assert_ok(hx_context_step_local(r->context, ids, 2, &move, NULL, &last_error));
            assert_ok(hx_context_step(r->context, ids, 2, 2, NULL, &last_error));
        }
        ends[engine] = read_replica(r, ids[1]);
    }
    assert_int_equal(ends[0].step, 16);
    assert_vectors("against the CPU engine", f, ends[0].positions, ends[1].positions, is_mixed() ? 1e-5 : 1e-6);

    const rig *r = &rigs[0];
    const hx_replica_id ids[] = {add_replica(r, &f->start, last_row(f), usual_dynamics(f, 2)),
                                 add_replica(r, &f->start, last_row(f), usual_dynamics(f, 2))};
    void *snapshot = scratch(1, hx_context_describe(r->context).snapshot_bytes);
    move_locally(r, ids[0], &move);
    assert_ok(hx_context_save(r->context, ids[0], snapshot, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    assert_ok(hx_context_restore(r->context, ids[1], snapshot, &last_error));
    run_steps(r, ids[1], 2);
    move_locally(r, ids[1], &move);
    const hx_replica_data alone = run_steps(r, ids[1], 2);
    assert_same_bits("alone, and across a snapshot", f, &alone, &ends[0]);
}

static double leaders_within(const fixture *f, const hx_replica_data *frame, int32_t reference, double radius) {
    const hx_lists *molecules = &f->system->molecules;
    double count = -1;
    for (int32_t m = 0; m < molecules->count; m++)
        count += hx_norm2(shortest(f, frame, reference, molecules->items[molecules->starts[m]])) < radius * radius;
    return count;
}

/* An ideal gas stays uniform about the reference. Its molecules are independent, so global steps show where the same
 * free molecules would have gone without the restraint; that must empty the region. */
static void an_ideal_gas_stays_uniform(const fixture *f) {
    const int count = suite.effort == EFFORT_FULL ? 1200 : 150;
    const rig device = open_rig(f);
    const int32_t reference = f->system->atom_count - 1;
    const hx_local_move move = {&reference, 1, 0.2, 0.4, 1000, 250};
    const double radius = 0.55, volume = 1 / (pbc_of(&f->start.box).inverse.x * pbc_of(&f->start.box).inverse.y *
                                              pbc_of(&f->start.box).inverse.z);
    hx_replica_id *local = scratch(count, sizeof *local), *global = scratch(count, sizeof *global);
    hx_replica_data *starts = scratch(count, sizeof *starts);
    for (int i = 0; i < count; i++) {
        const hx_replica_data frame = scatter_molecules(f, 100 + i);
        hx_dynamics dynamics = usual_dynamics(f, i);
        dynamics.timestep = 0.006;
        local[i] = add_replica(&device, &frame, 0, dynamics);
        global[i] = add_replica(&device, &frame, 0, dynamics);
        starts[i] = read_replica(&device, local[i]);
    }
    assert_ok(hx_context_step_local(device.context, local, count, &move, NULL, &last_error));
    assert_ok(hx_context_step(device.context, global, count, move.steps, NULL, &last_error));
    double *restrained = scratch(count, sizeof(double)), *unrestrained = scratch(count, sizeof(double));
    for (int i = 0; i < count; i++) {
        assert_healthy(&device, local[i]);
        const hx_replica_data end = read_replica(&device, local[i]), loose = read_replica(&device, global[i]);
        for (int32_t atom = 0; atom < f->system->atom_count; atom++)
            if (!has_moved(&starts[i], &end, atom))
                as_vectors(loose.positions)[atom] = as_vectors(end.positions)[atom];
        restrained[i] = leaders_within(f, &end, reference, radius);
        unrestrained[i] = leaders_within(f, &loose, reference, radius);
    }
    const double expected = (f->system->molecules.count - 1) * 4 * HX_PI / 3 * pow(radius, 3) / volume;
    assert_estimate("molecules near the reference", estimate_mean(restrained, count), expected, 0.04);
    const estimate control = estimate_mean(unrestrained, count);
    assert_true(control.mean < expected - 10 * control.error);
}

static void assert_refused(const fixture *f, hx_local_move move, const char *words) {
    assert_int_not_equal(hx_local_check(f->system, &move, &last_error), HX_OK);
    assert_non_null(strstr(last_error.message, words));
}

static void bad_moves_are_refused(const fixture *f) {
    const int32_t atoms[] = {0, f->system->sites[1].atom, f->system->atom_count, -1};
    assert_refused(f, (hx_local_move){atoms, 0, 1, 3, 1000, 10}, "atoms to centre on");
    assert_refused(f, (hx_local_move){atoms, 2, 1, 3, 1000, 10}, "virtual site");
    assert_refused(f, (hx_local_move){atoms + 2, 1, 1, 3, 1000, 10}, "the System's atoms");
    assert_refused(f, (hx_local_move){atoms + 3, 1, 1, 3, 1000, 10}, "atom -1");
    assert_refused(f, (hx_local_move){atoms, 1, 3, 1, 1000, 10}, "radii");
    assert_refused(f, (hx_local_move){atoms, 1, 1, NAN, 1000, 10}, "radii");
    assert_refused(f, (hx_local_move){atoms, 1, 1, 3, 0, 10}, "stiffness");
    assert_refused(f, (hx_local_move){atoms, 1, 1, 3, 1000, HX_LOCAL_MOST_STEPS + 1}, "steps");
}

const test_entry local_tests[] = {
    {"local/rule",
     a_step_follows_the_rule,
     {"solution", "brine sites droplet networks centroids structure-box variables-box", "gbsa gb-cloud all-pairs"}},
    {"local/repeats",
     moves_repeat_and_match_the_cpu,
     {"solution", "brine sites droplet networks", "gbsa gb-cloud all-pairs"}},
    {"local/ideal_gas", an_ideal_gas_stays_uniform, {NULL, "ideal-still"}},
    {"local/refusals", bad_moves_are_refused, {NULL, "sites"}},
    {0},
};
