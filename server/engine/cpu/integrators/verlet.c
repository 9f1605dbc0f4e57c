#include "engine/cpu/integrators/verlet.h"

#include "engine/cpu/forces/formula_batch.h"
#include "engine/cpu/forces/pair_search.h"
#include "model/forces/velocity_force.h"
#include "physics/velocity_force.h"

#include <string.h>

/* In kJ/mol/nm: far beyond any force that a step could survive. */
static const double LARGEST_FORCE = 2147483648.0;

/* Pairs or bodies that wait for their formula. */
typedef struct {
    hx_formula_batch batch;
    hx_velocity_moment now;
} term_queue;

typedef struct hx_cpu_verlet {
    const hx_system *system;
    hx_parameter_table parameters;
    hx_search *search;
    term_queue pairs, bodies;
    real3 *sums; /* of all forces */
    const hx_cpu_replica *replica;
} hx_cpu_verlet;

static term_queue make_queue(hx_build *build, const hx_cpu_verlet *verlet, hx_velocity_term term, int measures,
                             int sides) {
    const int parts = verlet->system->velocity_force->part_count;
    term_queue queue = {.now = {.part_count = parts, .draws = term.draws}};
    if (term.formula)
        queue.batch = hx_formula_batch_create(build, verlet->system, term.formula,
                                              measures + parts * HX_PART_RANDOM_NUMBERS, &verlet->parameters, sides);
    return queue;
}

hx_cpu_verlet *hx_cpu_verlet_create(hx_build *build, const hx_system *system) {
    const hx_velocity_force *force = system->velocity_force;
    if (!force)
        return NULL;
    hx_cpu_verlet *verlet = HX_KEEP(build, 1, hx_cpu_verlet);
    verlet->system = system;
    verlet->parameters = (hx_parameter_table){
        .row_count = system->atom_count, .column_count = force->parameter_count, .values = force->parameters};
    verlet->pairs = make_queue(build, verlet, force->pair, HX_PAIR_MEASURES, 2);
    verlet->bodies = make_queue(build, verlet, force->body, HX_BODY_MEASURES, 1);
    verlet->sums = HX_KEEP(build, system->atom_count, real3);
    if (force->pair.formula) {
        uint8_t *roles = memset(HX_SCRATCH(build, system->atom_count, uint8_t), HX_ROLE_FOLLOWER, system->atom_count);
        verlet->search =
            hx_search_create(build, system->atom_count, roles,
                             force->periodic ? HX_CUTOFF_PERIODIC : HX_CUTOFF_NONPERIODIC, force->cutoff, NULL);
    }
    return verlet;
}

/* ---- Forces ---- */

static void flush(hx_cpu_verlet *verlet, term_queue *queue) {
    hx_formula_batch *batch = &queue->batch;
    if (batch->count == 0)
        return;
    double unused = 0;
    hx_formula_batch_evaluate(batch,
                              &(hx_pass){.states = &verlet->replica->state, .state_count = 1, .energies = &unused});
    for (int item = 0; item < batch->count; item++) {
        const real3 force = {batch->energies[item], batch->derivatives[0][item], batch->derivatives[1][item]};
        for (int side = 0; side < batch->sides; side++) {
            real3 *sum = &verlet->sums[batch->rows[side][item]];
            *sum = side == 0 ? hx_add(*sum, force) : hx_sub(*sum, force);
        }
    }
    batch->count = 0;
}

/* The next item's measures must be in place. */
static void enqueue(hx_cpu_verlet *verlet, term_queue *queue, int32_t first, int32_t second) {
    hx_formula_batch *batch = &queue->batch;
    batch->rows[0][batch->count] = first;
    batch->rows[1][batch->count] = second;
    if (++batch->count == HX_FORMULA_BATCH)
        flush(verlet, queue);
}

static double *next_measures(const term_queue *queue) {
    return (double *)queue->batch.measures + queue->batch.count;
}

static hx_mover mover(const hx_cpu_verlet *verlet, int32_t atom) {
    const double mass = verlet->system->masses[atom];
    return (hx_mover){atom, mass > 0 ? verlet->replica->velocities[atom] : hx_real3(0, 0, 0), mass};
}

static void meet_pair(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    (void)r2;
    hx_cpu_verlet *verlet = argument;
    const int32_t first = i < j ? i : j, second = i < j ? j : i;
    hx_pair_measures(&verlet->pairs.now, mover(verlet, first), mover(verlet, second), i < j ? d : hx_negate(d),
                     next_measures(&verlet->pairs), HX_FORMULA_BATCH);
    enqueue(verlet, &verlet->pairs, first, second);
}

static void set_moment(hx_velocity_moment *now, const hx_cpu_replica *replica, int64_t step, uint32_t purpose) {
    const hx_dynamics *dynamics = &replica->dynamics;
    now->timestep = dynamics->timestep;
    now->thermal_energy = HX_BOLTZMANN * replica->state->temperature;
    now->key = hx_random(dynamics->seed, dynamics->stream, step, 0, purpose, dynamics->retry);
}

/* Does the part of the force evaluation that depends on the positions alone. */
static void survey(hx_cpu_workspace *workspace, const hx_cpu_replica *replica) {
    const double(*box)[3] = (const double(*)[3])replica->frame->box.vectors;
    hx_cpu_forces_evaluate(workspace->potential, replica->positions, &replica->frame->box, replica->state,
                           workspace->forces, NULL);
    const hx_pbc pbc = hx_pbc_make(box[0][0], box[1][0], box[1][1], box[2][0], box[2][1], box[2][2]);
    if (workspace->verlet->search)
        hx_search_sort(workspace->verlet->search, replica->positions, &pbc);
}

/* Sums all forces, with the random numbers of `step`. The part that depends on the positions must be done. */
static void sum_forces(hx_cpu_workspace *workspace, const hx_cpu_replica *replica, int64_t step) {
    hx_cpu_verlet *verlet = workspace->verlet;
    const int32_t atom_count = workspace->system->atom_count;
    verlet->replica = replica;
    memcpy(verlet->sums, workspace->forces, atom_count * sizeof(real3));
    set_moment(&verlet->pairs.now, replica, step, HX_RANDOM_PAIR_FORCE);
    set_moment(&verlet->bodies.now, replica, step, HX_RANDOM_BODY_FORCE);
    if (verlet->search)
        hx_search_pairs(verlet->search, HX_PAIRS_ALL, meet_pair, verlet);
    flush(verlet, &verlet->pairs);
    for (int32_t atom = 0; atom < atom_count && verlet->bodies.batch.formula; atom++) {
        if (workspace->inverse_masses[atom] == 0)
            continue;
        hx_body_measures(&verlet->bodies.now, mover(verlet, atom), replica->positions[atom],
                         next_measures(&verlet->bodies), HX_FORMULA_BATCH);
        enqueue(verlet, &verlet->bodies, atom, atom);
    }
    flush(verlet, &verlet->bodies);
}

/* ---- Steps ---- */

/* Half a step's kick, less the velocity `removed`, into the trial velocities. */
static bool kick(hx_cpu_workspace *workspace, hx_cpu_replica *replica, real3 removed) {
    const real3 *forces = workspace->verlet->sums;
    for (int32_t atom = 0; atom < workspace->system->atom_count; atom++) {
        const double inverse_mass = workspace->inverse_masses[atom];
        if (inverse_mass > 0 && !(fabs(forces[atom].x) + fabs(forces[atom].y) + fabs(forces[atom].z) < LARGEST_FORCE))
            return hx_cpu_fault(replica, HX_BLOWN_UP, atom);
        workspace->trial_velocities[atom] =
            inverse_mass > 0 ? hx_add_scaled(hx_sub(replica->velocities[atom], removed), forces[atom],
                                             replica->dynamics.timestep / 2 * inverse_mass)
                             : hx_real3(0, 0, 0);
    }
    return true;
}

static void take_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, hx_step_probe *probe) {
    const int32_t atom_count = workspace->system->atom_count;
    sum_forces(workspace, replica, replica->frame->step);
    if (probe)
        hx_cpu_fill_probe(workspace->system, replica, workspace->verlet->sums, probe);
    const int frequency = workspace->system->centre_of_mass_frequency;
    const bool stops_drift = frequency > 0 && replica->frame->step % frequency == 0;
    if (!kick(workspace, replica,
              stops_drift ? hx_cpu_mean_velocity(workspace->system, replica->velocities) : hx_real3(0, 0, 0)))
        return;
    for (int32_t atom = 0; atom < atom_count; atom++)
        workspace->moves[atom] = hx_scale(workspace->trial_velocities[atom], replica->dynamics.timestep);
    if (!hx_cpu_make_moves(workspace, replica, replica->dynamics.constraint_tolerance, 0))
        return;
    survey(workspace, replica);
    sum_forces(workspace, replica, replica->frame->step + 1);
    if (!kick(workspace, replica, hx_real3(0, 0, 0)))
        return;
    memcpy(replica->velocities, workspace->trial_velocities, atom_count * sizeof(real3));
    replica->frame->step++;
}

void hx_cpu_verlet_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe) {
    if (steps > 0 && replica->fault == HX_OK)
        survey(workspace, replica);
    for (int32_t left = steps; left > 0 && replica->fault == HX_OK; left--)
        take_step(workspace, replica, left == 1 ? probe : NULL);
}
