/* Local MD. This engine finds the forces on every atom, so a local step costs as much as a global one. */
#include "physics/local.h"
#include "engine/cpu/context.h"
#include "engine/cpu/integrators/langevin.h"
#include "engine/cpu/methods/methods.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    hx_cpu_context *context;
    const hx_replica_id *replicas;
    const hx_local_move *move;
    const int32_t *leaders;
    int32_t *free_counts;
} call;

typedef struct {
    const call *call;
    hx_cpu_workspace *workspace;
    hx_cpu_replica *replica;
    hx_pbc pbc;
    int32_t reference;
    double radius;
} region;

static real3 from_reference(const region *r, int32_t atom) {
    const real3 d = hx_sub(r->replica->positions[atom], r->replica->positions[r->reference]);
    return r->workspace->system->periodic ? hx_local_shortest(&r->pbc, d) : d;
}

/* Returns how many atoms are free. */
static int32_t freeze(const region *r) {
    const int32_t *leaders = r->call->leaders;
    const hx_random_key key = hx_cpu_random_key(r->replica);
    const double thermal_energy = HX_BOLTZMANN * r->replica->state->temperature;
    int32_t free_count = 0;
    for (int32_t atom = 0; atom < r->workspace->system->atom_count; atom++) {
        const int32_t leader = leaders[atom];
        const bool is_free =
            leader >= 0 && leader != leaders[r->reference] &&
            hx_local_frees(key, leader,
                           hx_local_restraint(from_reference(r, leader), r->radius, r->call->move->stiffness),
                           thermal_energy);
        r->workspace->frozen[atom] = !is_free;
        free_count += is_free;
    }
    return free_count;
}

static void take_step(const region *r) {
    hx_cpu_workspace *workspace = r->workspace;
    hx_cpu_replica *replica = r->replica;
    hx_cpu_forces_evaluate(workspace->potential, replica->positions, &replica->frame->box, replica->state,
                           workspace->forces, NULL);
    for (int32_t atom = 0; atom < workspace->system->atom_count; atom++)
        if (!workspace->frozen[atom] && r->call->leaders[atom] == atom)
            workspace->forces[atom] =
                hx_add(workspace->forces[atom],
                       hx_local_restraint_force(from_reference(r, atom), r->radius, r->call->move->stiffness));
    hx_cpu_integrate(workspace, replica, false);
}

static int32_t make_move(const call *c, hx_cpu_workspace *workspace, hx_cpu_replica *replica) {
    const hx_local_move *move = c->move;
    const hx_local_choice choice =
        hx_local_choose(hx_cpu_random_key(replica), move->atom_count, move->least_radius, move->most_radius);
    const region r = {c, workspace, replica, hx_cpu_pbc(replica), move->atoms[choice.index], choice.radius};
    const int32_t free_count = freeze(&r);
    for (int32_t step = 0; step < move->steps && replica->fault == HX_OK; step++)
        take_step(&r);
    memset(workspace->frozen, 0, (size_t)workspace->system->atom_count * sizeof *workspace->frozen);
    return free_count;
}

static void move_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_replica *replica = c->context->replicas.items[c->replicas[item]];
    const int32_t free_count = replica->fault == HX_OK ? make_move(c, &c->context->workspaces[thread], replica) : 0;
    if (c->free_counts)
        c->free_counts[item] = free_count;
}

hx_status hx_cpu_call_step_local(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                 const hx_local_move *move, int32_t *free_counts, hx_error *error) {
    hx_cpu_context *cpu = (hx_cpu_context *)context;
    int32_t *leaders = calloc(cpu->system->atom_count, sizeof *leaders);
    if (!leaders)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    const hx_status status = hx_local_find_leaders(cpu->system, leaders, error);
    if (status == HX_OK)
        hx_parallel_for(cpu->device->pool, move_one, &(call){cpu, replicas, move, leaders, free_counts}, count,
                        cpu->workspace_count);
    free(leaders);
    return status;
}
