/* Flips of a ring. A trial is made in the workspace's scratch, so a refusal has nothing to restore. */
#include "physics/flip.h"
#include "engine/cpu/context.h"
#include "engine/cpu/forces/virtual_sites.h"
#include "engine/cpu/methods/methods.h"

#include <string.h>

static real3 mean_velocity(const hx_system *system, const hx_flip *flip, const real3 *velocities) {
    real3 momentum = {0, 0, 0};
    double mass = 0;
    for (const int32_t *atom = flip->atoms; atom < flip->atoms + flip->atom_count; atom++) {
        momentum = hx_add_scaled(momentum, velocities[*atom], system->masses[*atom]);
        mass += system->masses[*atom];
    }
    return hx_scale(momentum, 1 / mass);
}

static bool try_flip(hx_cpu_workspace *workspace, hx_cpu_replica *replica, const hx_flip *flip, int32_t number) {
    const size_t bytes = (size_t)workspace->system->atom_count * sizeof(real3);
    const real3 *old = replica->positions, pivot = old[flip->pivot];
    const real3 axis = hx_add(hx_sub(old[flip->far[0]], pivot), hx_sub(old[flip->far[1]], pivot));
    real3 *turned = memcpy(workspace->trial_positions, old, bytes);
    for (const int32_t *atom = flip->atoms; atom < flip->atoms + flip->atom_count; atom++)
        turned[*atom] = hx_add(old[*atom], hx_half_turn_change(axis, hx_sub(old[*atom], pivot)));
    hx_cpu_place_sites(workspace->system, turned);
    const double change = hx_cpu_energy_at(workspace, replica, turned) - hx_cpu_energy_at(workspace, replica, old);
    if (!hx_flip_accepts(hx_cpu_random_key(replica), number, change, replica->state->temperature))
        return false;

    memcpy(replica->positions, turned, bytes);
    real3 *velocities = replica->velocities;
    const real3 mean = mean_velocity(workspace->system, flip, velocities);
    for (const int32_t *atom = flip->atoms; atom < flip->atoms + flip->atom_count; atom++)
        velocities[*atom] = hx_add(velocities[*atom], hx_half_turn_change(axis, hx_sub(velocities[*atom], mean)));
    return true;
}

typedef struct {
    hx_cpu_context *context;
    const hx_replica_id *replicas;
    const hx_flip *flip;
    int32_t number;
    int32_t *accepted;
} call;

static void flip_in_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_replica *replica = c->context->replicas.items[c->replicas[item]];
    c->accepted[item] =
        replica->fault == HX_OK && try_flip(&c->context->workspaces[thread], replica, c->flip, c->number);
}

hx_status hx_cpu_call_flip(hx_context *context, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                           int32_t number, int32_t *accepted, hx_error *error) {
    (void)error;
    hx_cpu_context *cpu = (hx_cpu_context *)context;
    hx_parallel_for(cpu->device->pool, flip_in_one, &(call){cpu, replicas, flip, number, accepted}, count,
                    cpu->workspace_count);
    return HX_OK;
}
