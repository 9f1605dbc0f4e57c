/* Water exchange. */
#include "engine/water.h"
#include "engine/waters.h"
#include "physics/sites.h"
#include "sampling.h"

#include <string.h>

/* One chain for each replica. */
static hx_water_outcome *exchange(const rig *r, const hx_replica_id *ids, int32_t count, const hx_water_chain *chain,
                                  int32_t number) {
    hx_water_outcome *outcomes = scratch(count, sizeof *outcomes);
    int32_t *numbers = scratch(count, sizeof *numbers);
    for (int32_t i = 0; i < count; i++)
        numbers[i] = number;
    assert_ok(hx_context_exchange_water(r->context, ids, count, chain, numbers, outcomes, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return outcomes;
}

/* The last atom that is in no water. */
static hx_water_chain about_a_solute(const fixture *f, double radius, int32_t proposals) {
    int32_t *atom = scratch(1, sizeof *atom);
    hx_waters waters;
    hx_arena *arena = NULL;
    assert_ok(hx_waters_open(f->system, &waters, &arena, &last_error));
    for (*atom = f->system->atom_count - 1; *atom > 0 && waters.water_of[*atom] >= 0;)
        --*atom;
    hx_arena_free(arena);
    const hx_water_chain chain = {atom, 1, radius, proposals};
    assert_ok(hx_water_check(f->system, &chain, &last_error));
    return chain;
}

static double volume_of(const fixture *f) {
    return f->start.box.vectors[0][0] * f->start.box.vectors[1][1] * f->start.box.vectors[2][2];
}

static double sphere_volume(double radius) {
    return 4 * HX_PI / 3 * radius * radius * radius;
}

/* ---- Single chains ---- */

/* The two engines take the same decisions, and the forces that follow are those of the new frame: no list is stale. */
static void chains_match_the_cpu(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t row = last_row(f) > 1 ? 2 : 0;
    const hx_water_chain chain = about_a_solute(f, 0.6, f->system->atom_count > 1000 ? 1000 : 120);
    const hx_replica_id id = add_replica(&device, &f->start, row, usual_dynamics(f, 3));
    const hx_replica_id twin = add_replica(&cpu, &f->start, row, usual_dynamics(f, 3));
    const double kinetic_energy = report_on(&device, id).kinetic_energy;
    evaluate(&device, id, row);
    int accepted = 0;
    for (int32_t number = 0; accepted < 2; number++) {
        assert_true(number < 1000);
        const hx_water_outcome found = *exchange(&device, &id, 1, &chain, number);
        const hx_water_outcome expected = *exchange(&cpu, &twin, 1, &chain, number);
        assert_int_equal(found.passed, expected.passed);
        assert_int_equal(found.accepted, expected.accepted);
        assert_int_equal(found.inside, expected.inside);
        accepted += found.accepted;
    }
    assert_moved_alike(&device, id, &cpu, twin, row, kinetic_energy, is_mixed() ? 2e-6 : 1e-11);
}

/* With a cutoff, the cheap energy is the System's own, soft cores and tables included, so no chain is undone. */
static void a_cutoff_needs_no_correction(const fixture *f) {
    const rig device = open_rig(f);
    const hx_water_chain chain = about_a_solute(f, 0.5, 300);
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f) > 1 ? 2 : 0, usual_dynamics(f, 0));
    for (int32_t number = 0, passed = 0; passed < 40; number++) {
        assert_true(number < 1000);
        const hx_water_outcome outcome = *exchange(&device, &id, 1, &chain, number);
        assert_int_equal(outcome.accepted, outcome.passed);
        passed += outcome.passed;
    }
}

/* The sum of exp(U / kT) over the waters on one side, afresh, in a System of plain waters and then a marker. */
static double weigh_side(const fixture *f, const real3 *x, double radius, int side, double *running_sums) {
    const hx_nonbonded_force *force = &f->system->forces[f->system->nonbonded_index].nonbonded;
    const int32_t marker = f->system->atom_count - 1;
    const hx_pbc pbc = pbc_of(&f->start.box);
    const double cutoff = force->cutoff, dielectric = force->reaction_field_dielectric;
    const double curvature = (dielectric - 1) / (2 * dielectric + 1) / pow(cutoff, 3);
    double sum = 0;
    for (int32_t first = 0; first < marker; first += 3) {
        double energy = 0;
        for (int32_t pair = 0; pair < 3 * marker; pair++) {
            const int32_t i = first + pair % 3, j = pair / 3;
            const hx_charge_lj a = force->particles[i], b = force->particles[j];
            const double r = sqrt(hx_norm2(hx_minimum_image(&pbc, hx_sub(x[i], x[j])))), power = pow(a.sigma / r, 6);
            if (j / 3 != i / 3 && r < cutoff)
                energy +=
                    4 * sqrt(a.epsilon * b.epsilon) * power * (power - 1) +
                    HX_COULOMB * a.charge * b.charge * (1 / r - 1 / cutoff + curvature * (r * r - cutoff * cutoff));
        }
        const real3 middle = hx_scale(hx_add(hx_add(x[first], x[first + 1]), x[first + 2]), 1.0 / 3);
        if ((hx_norm2(hx_minimum_image(&pbc, hx_sub(middle, x[marker]))) < radius * radius) == side)
            sum += exp(energy / (HX_BOLTZMANN * f->states[last_row(f)]->temperature));
        running_sums[first / 3] = sum;
    }
    return sum;
}

/* Makes one proposal by the rule as it is stated, with no weight carried over from the last. */
static bool replay_proposal(const fixture *f, const hx_water_rules *rules, int32_t index, real3 *x) {
    const int32_t marker = f->system->atom_count - 1;
    double *running_sums = scratch(marker / 3, sizeof(double));
    const hx_random_block random = hx_water_draw(rules, index, HX_DRAW_WATER);
    const int coin = (int)(random.x & 1);
    const int source = weigh_side(f, x, rules->radius, coin, running_sums) > 0 ? coin : 1 - coin;
    const double chance = weigh_side(f, x, rules->radius, 1 - source, running_sums) > 0 ? 0.5 : 1;
    const double before = weigh_side(f, x, rules->radius, source, running_sums);
    int32_t first = 0;
    while (running_sums[first / 3] <= hx_uniform_double(random.y) * before)
        first += 3;
    const real3 place = hx_water_point(rules, 1 - source, hx_water_draw(rules, index, HX_DRAW_PLACE));
    const hx_rotation rotation = hx_rotation_draw(hx_water_draw(rules, index, HX_DRAW_ROTATION));
    if (hx_water_side_of(place, rules->radius) == source)
        return false;

    real3 *trial = memcpy(scratch(marker + 1, sizeof *x), x, (marker + 1) * sizeof *x);
    const real3 middle = hx_scale(hx_add(hx_add(x[first], x[first + 1]), x[first + 2]), 1.0 / 3);
    const real3 shift = hx_sub(place, hx_minimum_image(&rules->pbc, hx_sub(middle, x[marker])));
    for (int32_t atom = first; atom < first + 3; atom++)
        trial[atom] = hx_add(hx_add(x[atom], shift), hx_rotation_change(rotation, hx_sub(x[atom], middle)));
    const double after = weigh_side(f, trial, rules->radius, 1 - source, running_sums);
    const double chance_back = weigh_side(f, trial, rules->radius, source, running_sums) > 0 ? 0.5 : 1;
    const double volumes[] = {volume_of(f), sphere_volume(rules->radius)};
    if (hx_uniform(random.w) >= before / after * volumes[1 - source] / volumes[source] * chance_back / chance)
        return false;
    memcpy(x, trial, (marker + 1) * sizeof *x);
    return true;
}

static void a_chain_follows_the_rule(const fixture *f) {
    const rig device = open_rig(f);
    const hx_water_chain chain = about_a_solute(f, 0.6, 600);
    const hx_dynamics dynamics = usual_dynamics(f, 5);
    const hx_water_rules rules = {{dynamics.seed, 0, dynamics.stream, 0}, 9, pbc_of(&f->start.box), chain.radius};
    const hx_replica_data expected = copy_frame(f, &f->start);
    int passed = 0;
    for (int32_t index = 0; index < chain.proposals; index++)
        passed += replay_proposal(f, &rules, index, as_vectors(expected.positions));
    assert_true(passed > 20);
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f), dynamics);
    assert_int_equal(exchange(&device, &id, 1, &chain, 9)->accepted, passed);
    assert_vectors("positions", f, read_replica(&device, id).positions, expected.positions, is_mixed() ? 5e-6 : 1e-11);
}

/* Beside others in any order, one of which has blown up; and alone, across a snapshot. */
static void chains_repeat(const fixture *f) {
    const rig r = open_rig(f);
    const hx_water_chain chain = about_a_solute(f, 0.6, 120);
    const hx_replica_data wild = copy_frame(f, &f->start);
    wild.velocities[0] = 1e15;
    const hx_replica_id ids[] = {add_replica(&r, &wild, 0, usual_dynamics(f, 0)),
                                 add_replica(&r, &f->start, 0, usual_dynamics(f, 1)),
                                 add_replica(&r, &f->start, last_row(f), usual_dynamics(f, 2)),
                                 add_replica(&r, &f->start, last_row(f), usual_dynamics(f, 2)),
                                 add_replica(&r, &f->start, last_row(f), usual_dynamics(f, 2))};
    assert_ok(hx_context_step(r.context, ids, 4, 2, NULL, &last_error));
    hx_water_outcome *outcomes = scratch(3, sizeof *outcomes);
    assert_ok(hx_context_exchange_water(r.context, ids, 3, &chain, (const int32_t[]){0, 1, 7}, outcomes, &last_error));
    const hx_replica_data beside = run_steps(&r, ids[2], 2);
    assert_int_equal(report_on(&r, ids[0]).fault, HX_BLOWN_UP);
    assert_memory_equal(&outcomes[0], &(hx_water_outcome){0}, sizeof *outcomes);
    assert_true(outcomes[2].passed > 0);

    assert_memory_equal(exchange(&r, ids + 3, 1, &chain, 7), &outcomes[2], sizeof *outcomes);
    void *snapshot = scratch(1, hx_context_describe(r.context).snapshot_bytes);
    assert_ok(hx_context_save(r.context, ids[3], snapshot, &last_error));
    assert_ok(hx_context_finish(r.context, &last_error));
    assert_ok(hx_context_restore(r.context, ids[4], snapshot, &last_error));
    const hx_replica_data alone = run_steps(&r, ids[4], 2);
    assert_same_bits("alone, and across a snapshot", f, &alone, &beside);
}

/* ---- Detailed balance ---- */

enum { REPLICAS = 32 };

/* Of the number of waters in the sphere, and of how often it is empty. */
typedef struct {
    estimate inside, empty;
    double kept; /* the share of the moves that passed which the full energy kept */
} occupancy;

static occupancy sample_occupancy(const rig *r, const hx_replica_data *start, hx_state_id state, hx_water_chain chain,
                                  int32_t chains) {
    chains *= suite.effort == EFFORT_FULL ? 10 : 1;
    hx_replica_id ids[REPLICAS];
    for (uint32_t i = 0; i < REPLICAS; i++) {
        ids[i] = add_replica(r, start, 0, usual_dynamics(r->fixture, i));
        assert_ok(hx_context_assign(r->context, &ids[i], &state, 1, &last_error));
    }
    const int32_t warm_up = chains / 5;
    double inside[REPLICAS] = {0}, empty[REPLICAS] = {0}, passed = 0, accepted = 0;
    for (int32_t number = 0; number < warm_up + chains; number++) {
        const hx_water_outcome *outcomes = exchange(r, ids, REPLICAS, &chain, number);
        for (int i = 0; i < REPLICAS && number >= warm_up; i++) {
            inside[i] += (double)outcomes[i].inside / chains;
            empty[i] += (double)(outcomes[i].inside == 0) / chains;
            passed += outcomes[i].passed;
            accepted += outcomes[i].accepted;
        }
    }
    return (occupancy){estimate_mean(inside, REPLICAS), estimate_mean(empty, REPLICAS), accepted / passed};
}

/* Four waters that do not interact, in two wells of one shape. The cheap energy knows only of the deeper. */
static void wells_hold_their_share(const fixture *f) {
    const rig device = open_rig(f);
    const double radius = 0.5, reach = 0.4, depth = 6 + 3;
    const hx_replica_data start = copy_frame(f, &f->start);
    as_vectors(start.positions)[f->system->atom_count - 1] = hx_real3(0, 0, 0);
    double excess = 0;
    for (int shell = 0; shell < 1000; shell++) {
        const double r = reach * (shell + 0.5) / 1000, energy = -depth * (1 - r * r / (reach * reach));
        excess += 4 * HX_PI * r * r * reach / 1000 * expm1(-energy / (HX_BOLTZMANN * f->states[0]->temperature));
    }
    const double share = (sphere_volume(radius) + excess) / (volume_of(f) + excess);
    const occupancy found = sample_occupancy(&device, &start, device.states[0], about_a_solute(f, radius, 10), 600);
    assert_estimate("waters inside", found.inside, 4 * share, 0.015);
    assert_estimate("the chance of none", found.empty, pow(1 - share, 4), 0.05);
    assert_true(found.kept < 0.9);
}

/* A state that outlives the test's contexts. */
static hx_state_id add_hot_state(const rig *r, double temperature) {
    hx_state *hot = scratch(1, sizeof *hot);
    *hot = *r->fixture->states[0];
    hot->temperature = temperature;
    hx_state_id id;
    assert_ok(hx_context_add_state(r->context, hot, &id, &last_error));
    return id;
}

/* However the waters cluster, a sphere about a marker holds its share of the volume, on average. The second sphere is
 * wider than the box, whose brick cuts a cap from each of its six sides. */
static void steam_is_uniform(const fixture *f) {
    const rig device = open_rig(f);
    const hx_state_id hot = add_hot_state(&device, 1000);
    const double radii[] = {0.5, 0.9};
    const bool is_pme = f->system->forces[f->system->nonbonded_index].nonbonded.method == HX_PME;
    for (int i = 0; i < (is_pme ? 1 : 2); i++) {
        double volume = sphere_volume(radii[i]);
        for (int axis = 0; axis < 3; axis++) {
            const double cap = fmax(radii[i] - f->start.box.vectors[axis][axis] / 2, 0);
            volume -= 2 * HX_PI / 3 * cap * cap * (3 * radii[i] - cap);
        }
        const occupancy found = sample_occupancy(&device, &f->start, hot, about_a_solute(f, radii[i], 50), 100);
        assert_estimate("waters inside", found.inside, 10 * volume / volume_of(f), 0.02);
    }
}

/* The integral of exp(-U / kT) over the one water's orientations, and its places inside the sphere or outside. */
static estimate integrate_side(const rig *cpu, double radius, double temperature, bool inside) {
    const fixture *f = cpu->fixture;
    const int samples = (suite.effort == EFFORT_FULL ? 20000 : 1000) * (inside ? 5 : 1);
    const hx_replica_data frame = copy_frame(f, &f->start);
    const real3 *start = as_vectors(f->start.positions);
    const real3 middle = hx_scale(hx_add(hx_add(start[0], start[1]), start[2]), 1.0 / 3);
    const hx_pbc pbc = pbc_of(&frame.box);
    const real3 sides = inside ? hx_real3(2 * radius, 2 * radius, 2 * radius) : hx_real3(pbc.ax, pbc.by, pbc.cz);
    const double zero = evaluate_frame(cpu, &frame, 0).energy;
    double *weights = scratch(samples, sizeof(double));
    for (int i = 0, draw = 0; i < samples; draw++) {
        const hx_random_block random = hx_random(7, 0, 0, (uint32_t)draw, HX_RANDOM_VELOCITIES, 0);
        const real3 place = {sides.x * (hx_uniform(random.x) - 0.5), sides.y * (hx_uniform(random.y) - 0.5),
                             sides.z * (hx_uniform(random.z) - 0.5)};
        if ((hx_norm2(place) < radius * radius) != inside)
            continue;
        const hx_local_axes axes = hx_local_axes_make(random_vector(8, draw), random_vector(9, draw));
        for (int atom = 0; atom < 3; atom++) {
            const real3 arm = hx_sub(start[atom], middle);
            const real3 turned = hx_add_scaled(hx_add_scaled(hx_scale(axes.x, arm.x), axes.y, arm.y), axes.z, arm.z);
            as_vectors(frame.positions)[atom] = hx_add(hx_add(start[3], place), turned);
        }
        weights[i++] = exp((zero - evaluate_frame(cpu, &frame, 0).energy) / (HX_BOLTZMANN * temperature)) *
                       (inside ? sphere_volume(radius) : volume_of(f) - sphere_volume(radius));
    }
    return estimate_mean(weights, samples);
}

/* One water and an ion, whose attraction is nearly all in PME's reciprocal sum, and so unknown to the cheap energy. */
static void the_mesh_decides(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const double radius = 0.5, temperature = 1200;
    const estimate in = integrate_side(&cpu, radius, temperature, true);
    const estimate out = integrate_side(&cpu, radius, temperature, false);
    const double share = in.mean / (in.mean + out.mean);
    estimate found =
        sample_occupancy(&device, &f->start, add_hot_state(&device, temperature), about_a_solute(f, radius, 2), 1500)
            .inside;
    found.error = hypot(found.error, share * (1 - share) * hypot(in.error / in.mean, out.error / out.mean));
    assert_estimate("the water's time inside", found, share, 0.07);
    assert_true(share > sphere_volume(radius) / volume_of(f) + 4 * found.error);
}

/* ---- What a System and a chain must be ---- */

static void assert_refused(const fixture *f, hx_water_chain chain, const char *words) {
    assert_int_not_equal(hx_water_check(f->system, &chain, &last_error), HX_OK);
    assert_non_null(strstr(last_error.message, words));
}

static void bad_chains_are_refused(const fixture *f) {
    const int32_t atoms[] = {f->system->atom_count - 1, f->system->sites[1].atom, f->system->atom_count, 0};
    assert_refused(f, (hx_water_chain){atoms, 0, 1, 10}, "atoms to centre on");
    assert_refused(f, (hx_water_chain){atoms, 2, 1, 10}, "in a water");
    assert_refused(f, (hx_water_chain){atoms + 2, 1, 1, 10}, "the System's atoms");
    assert_refused(f, (hx_water_chain){atoms, 1, NAN, 10}, "radius");
    assert_refused(f, (hx_water_chain){atoms, 1, 1, 0}, "proposals");
    assert_refused(f, (hx_water_chain){atoms, 1, 1, HX_WATER_MOST_PROPOSALS + 1}, "proposals");
    assert_refused(find_fixture("droplet"), (hx_water_chain){atoms + 3, 1, 1, 10}, "periodic");
    assert_refused(find_fixture("gas-31"), (hx_water_chain){atoms + 3, 1, 1, 10}, "no water");
}

const test_entry water_tests[] = {
    {"water/same_moves",
     chains_match_the_cpu,
     {"solution", "brine sites all-pairs tables wells brine+all", "hydration"}},
    {"water/rule", a_chain_follows_the_rule, {NULL, "steam"}},
    {"water/cutoff", a_cutoff_needs_no_correction, {NULL, "brine tables brine+all"}},
    {"water/repeats", chains_repeat, {"brine", "solution sites"}},
    {"water/wells", wells_hold_their_share, {NULL, "wells"}},
    {"water/steam", steam_is_uniform, {NULL, "steam steam-pme"}},
    {"water/mesh", the_mesh_decides, {NULL, "hydrate"}},
    {"water/refusals", bad_chains_are_refused, {NULL, "sites"}},
    {0},
};
