/* Water exchange, a proposal at a time. A chain works on the workspace's trial frame, so undoing it takes nothing. */
#include "engine/cpu/context.h"
#include "engine/cpu/forces/pair_search.h"
#include "engine/cpu/methods/methods.h"
#include "engine/cpu/methods/water_pairs.h"
#include "engine/waters.h"

#include <string.h>

/* Every water's cheap energy and side, and the weights that follow. */
typedef struct {
    double *energies;
    uint8_t *side_of;
    uint64_t *running_sums[2];
    hx_water_side sides[2];
} census;

struct hx_cpu_water {
    const hx_system *system;
    hx_waters waters;
    hx_water_pairs *pairs;
    hx_search *search;
    census now, next;
    /* While a chain runs: */
    hx_water_rules rules;
    double beta;
    real3 centre, *positions, *velocities;
};

/* One water. Arms run from its centroid. */
typedef struct {
    int32_t water;
    const int32_t *atoms;
    int size;
    real3 location, arms[HX_WATER_ATOMS];
} pose;

static census create_census(hx_build *build, int32_t count) {
    return (census){.energies = HX_KEEP(build, count, double),
                    .side_of = HX_KEEP(build, count, uint8_t),
                    .running_sums = {HX_KEEP(build, count, uint64_t), HX_KEEP(build, count, uint64_t)}};
}

static void build_sampler(hx_build *build, void *argument) {
    hx_cpu_workspace *workspace = argument;
    const hx_system *system = workspace->system;
    hx_cpu_water *self = HX_KEEP(build, 1, hx_cpu_water);
    self->system = system;
    self->waters = hx_waters_find(build, system);
    self->pairs = hx_water_pairs_create(build, system);
    uint8_t *roles = HX_SCRATCH(build, system->atom_count, uint8_t);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        roles[atom] = self->waters.water_of[atom] >= 0 ? HX_ROLE_LEADER : HX_ROLE_FOLLOWER;
    self->search =
        hx_search_create(build, system->atom_count, roles, HX_CUTOFF_PERIODIC, system->periodic_cutoff, NULL);
    self->now = create_census(build, self->waters.count);
    self->next = create_census(build, self->waters.count);
    workspace->water = self;
}

static real3 between(const hx_cpu_water *self, real3 from, real3 to) {
    return hx_minimum_image(&self->rules.pbc, hx_sub(to, from));
}

static real3 centroid(const hx_cpu_water *self, const int32_t *atoms, int32_t count) {
    const real3 first = self->positions[atoms[0]];
    real3 sum = {0, 0, 0};
    for (int32_t k = 1; k < count; k++)
        sum = hx_add(sum, between(self, first, self->positions[atoms[k]]));
    return hx_add_scaled(first, sum, 1.0 / count);
}

static pose pose_of(const hx_cpu_water *self, int32_t water) {
    pose made = {.water = water, .atoms = self->waters.atoms + (size_t)water * self->waters.size};
    const real3 middle = centroid(self, made.atoms, 3);
    made.location = between(self, self->centre, middle);
    for (; made.size < self->waters.size && made.atoms[made.size] >= 0; made.size++)
        made.arms[made.size] = between(self, middle, self->positions[made.atoms[made.size]]);
    return made;
}

/* ---- Energies and weights ---- */

static void count_pair(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    (void)d;
    hx_cpu_water *self = argument;
    const int32_t first = self->waters.water_of[i], second = self->waters.water_of[j];
    if (first == second)
        return;
    const double energy = hx_water_pairs_energy(self->pairs, i, j, r2);
    if (first >= 0)
        self->now.energies[first] += energy;
    if (second >= 0)
        self->now.energies[second] += energy;
}

static void weigh(const hx_cpu_water *self, census *of) {
    of->sides[HX_OUTSIDE] = of->sides[HX_INSIDE] = (hx_water_side){.top = -INFINITY};
    for (int32_t water = 0; water < self->waters.count; water++) {
        hx_water_side *side = &of->sides[of->side_of[water]];
        side->count++;
        side->top = hx_max(side->top, self->beta * of->energies[water]);
    }
    for (int32_t water = 0; water < self->waters.count; water++) {
        hx_water_side *side = &of->sides[of->side_of[water]];
        side->total += hx_water_weight(self->beta * of->energies[water], side->top);
        of->running_sums[HX_OUTSIDE][water] = of->sides[HX_OUTSIDE].total;
        of->running_sums[HX_INSIDE][water] = of->sides[HX_INSIDE].total;
    }
}

static void take_census(hx_cpu_water *self) {
    for (int32_t water = 0; water < self->waters.count; water++) {
        self->now.energies[water] = 0;
        self->now.side_of[water] = (uint8_t)hx_water_side_of(pose_of(self, water).location, self->rules.radius);
    }
    hx_search_sort(self->search, self->positions, &self->rules.pbc);
    hx_search_pairs(self->search, HX_PAIRS_WITH_LEADER, count_pair, self);
    weigh(self, &self->now);
}

/* The water's energy with all other atoms. Unless `energies` is NULL, each other water's gets `sign` times its share.
 */
static double energy_of(hx_cpu_water *self, const pose *at, double *energies, double sign) {
    const double cutoff2 = hx_search_cutoff2(self->search);
    double total = 0;
    for (int k = 0; k < at->size; k++) {
        const real3 point = hx_add(self->centre, hx_add(at->location, at->arms[k]));
        for (int32_t atom = 0; atom < self->system->atom_count; atom++) {
            const double r2 = hx_norm2(between(self, point, self->positions[atom]));
            const int32_t other = self->waters.water_of[atom];
            if (r2 >= cutoff2 || other == at->water)
                continue;
            const double energy = hx_water_pairs_energy(self->pairs, at->atoms[k], atom, r2);
            total += energy;
            if (energies && other >= 0)
                energies[other] += sign * energy;
        }
    }
    return total;
}

/* ---- The chain ---- */

/* Velocities turn with the water, about that of its centre of mass: they stay on its constraints, and its momentum and
 * kinetic energy stay. */
static void carry(hx_cpu_water *self, const pose *from, const hx_water_proposal *proposal) {
    real3 momentum = {0, 0, 0};
    double mass = 0;
    for (int k = 0; k < 3; k++) {
        momentum = hx_add_scaled(momentum, self->velocities[from->atoms[k]], self->system->masses[from->atoms[k]]);
        mass += self->system->masses[from->atoms[k]];
    }
    for (int k = 0; k < from->size; k++) {
        real3 *position = &self->positions[from->atoms[k]], *velocity = &self->velocities[from->atoms[k]];
        const real3 turn = hx_rotation_change(proposal->rotation, from->arms[k]);
        *position = hx_add(*position, hx_add(hx_sub(proposal->location, from->location), turn));
        if (k < 3)
            *velocity = hx_add(*velocity,
                               hx_rotation_change(proposal->rotation, hx_add_scaled(*velocity, momentum, -1 / mass)));
    }
}

/* Whether the proposal is accepted. If so, its change of the cheap energy is added to `change`. */
static bool try_proposal(hx_cpu_water *self, int32_t index, double *change) {
    const hx_water_proposal proposal = hx_water_propose(&self->rules, index, self->now.sides);
    if (!proposal.lands)
        return false;
    const int32_t count = self->waters.count;
    const pose from = pose_of(self, hx_water_pick(self->now.running_sums[proposal.source], count, proposal.mark));
    pose to = from;
    to.location = proposal.location;
    for (int k = 0; k < to.size; k++)
        to.arms[k] = hx_rotate(proposal.rotation, from.arms[k]);
    const double energy = energy_of(self, &to, NULL, 0);
    if (!(self->beta * energy < proposal.ceiling))
        return false;

    census next = self->next;
    memcpy(next.energies, self->now.energies, count * sizeof *next.energies);
    memcpy(next.side_of, self->now.side_of, count * sizeof *next.side_of);
    const double old_energy = energy_of(self, &from, next.energies, -1);
    next.energies[to.water] = energy_of(self, &to, next.energies, 1);
    next.side_of[to.water] = (uint8_t)(1 - proposal.source);
    weigh(self, &next);
    if (!(hx_water_log_sum(&next.sides[1 - proposal.source]) < proposal.ceiling))
        return false;
    self->next = self->now;
    self->now = next;
    carry(self, &from, &proposal);
    *change += energy - old_energy;
    return true;
}

static hx_water_outcome run_chain(hx_cpu_workspace *workspace, hx_cpu_replica *replica, const hx_water_chain *chain,
                                  int32_t number) {
    hx_cpu_water *self = workspace->water;
    const size_t bytes = (size_t)self->system->atom_count * sizeof(real3);
    const double temperature = replica->state->temperature;
    self->rules = (hx_water_rules){hx_cpu_random_key(replica), (uint32_t)number, hx_cpu_pbc(replica), chain->radius};
    self->beta = 1 / (HX_BOLTZMANN * temperature);
    self->positions = memcpy(workspace->trial_positions, replica->positions, bytes);
    self->velocities = memcpy(workspace->trial_velocities, replica->velocities, bytes);
    self->centre = centroid(self, chain->atoms, chain->atom_count);
    hx_water_pairs_load(self->pairs, replica->state);
    take_census(self);

    hx_water_outcome outcome = {.inside = self->now.sides[HX_INSIDE].count};
    double change = 0;
    for (int32_t index = 0; index < chain->proposals; index++)
        outcome.passed += try_proposal(self, index, &change);
    if (outcome.passed == 0)
        return outcome;
    const double full_change = hx_cpu_energy_at(workspace, replica, self->positions) -
                               hx_cpu_energy_at(workspace, replica, replica->positions);
    if (!hx_water_keeps(&self->rules, full_change, change, temperature))
        return outcome;
    memcpy(replica->positions, self->positions, bytes);
    memcpy(replica->velocities, self->velocities, bytes);
    return (hx_water_outcome){outcome.passed, outcome.passed, self->now.sides[HX_INSIDE].count};
}

typedef struct {
    hx_cpu_context *context;
    const hx_replica_id *replicas;
    const hx_water_chain *chain;
    const int32_t *numbers;
    hx_water_outcome *outcomes;
} call;

static void exchange_in_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_replica *replica = c->context->replicas.items[c->replicas[item]];
    hx_water_outcome outcome = {0};
    if (replica->fault == HX_OK)
        outcome = run_chain(&c->context->workspaces[thread], replica, c->chain, c->numbers[item]);
    if (c->outcomes)
        c->outcomes[item] = outcome;
}

hx_status hx_cpu_call_exchange_water(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                     const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                     hx_error *error) {
    hx_cpu_context *cpu = (hx_cpu_context *)context;
    for (hx_cpu_workspace *workspace = cpu->workspaces; workspace < cpu->workspaces + cpu->workspace_count; workspace++)
        if (!workspace->water)
            HX_TRY(hx_build_run(build_sampler, workspace, &workspace->water_arena, error));
    hx_parallel_for(cpu->device->pool, exchange_in_one, &(call){cpu, replicas, chain, numbers, outcomes}, count,
                    cpu->workspace_count);
    return HX_OK;
}
