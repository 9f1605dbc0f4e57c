/* The calls of engine.h that take many replicas: each replica, or query, is one item for the pool. */
#include "engine/cpu/calls.h"

#include "engine/cpu/context.h"
#include "engine/cpu/integrators/langevin.h"
#include "engine/cpu/integrators/minimize.h"
#include "engine/cpu/integrators/verlet.h"
#include "engine/cpu/methods/switching.h"

#include <stdlib.h>

/* Each call fills the fields that it has. */
typedef struct {
    hx_cpu_context *context;
    const hx_replica_id *replicas;
    int32_t amount; /* of steps, evaluations or states */
    double tolerance;
    hx_step_probe *probes;
    hx_minimize_progress *progress;
    const hx_query *queries;
    const hx_energy_row *rows;
    const hx_state **states; /* room for `amount` at each thread */
} call;

static hx_status share_out(hx_context *context, hx_parallel_body *task, int32_t count, call arguments,
                           hx_error *error) {
    (void)error; /* all memory is in hand, and a fault belongs to its replica */
    hx_cpu_context *cpu = arguments.context = (hx_cpu_context *)context;
    hx_parallel_for(cpu->device->pool, task, &arguments, count, cpu->workspace_count);
    return HX_OK;
}

static hx_cpu_replica *replica_at(const call *c, int32_t item) {
    return c->context->replicas.items[c->replicas[item]];
}

static void constrain_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_replica *replica = replica_at(c, item);
    hx_cpu_constrain(&c->context->workspaces[thread], replica, replica->dynamics.constraint_tolerance);
}

hx_status hx_cpu_call_constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error) {
    return share_out(context, constrain_one, count, (call){.replicas = replicas}, error);
}

static void step_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_workspace *workspace = &c->context->workspaces[thread];
    hx_step_probe *probe = c->probes ? &c->probes[item] : NULL;
    if (workspace->verlet)
        hx_cpu_verlet_step(workspace, replica_at(c, item), c->amount, probe);
    else if (replica_at(c, item)->schedule)
        hx_cpu_step_on_schedule(workspace, replica_at(c, item), c->amount, probe);
    else
        hx_cpu_step(workspace, replica_at(c, item), c->amount, probe);
}

hx_status hx_cpu_call_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                           hx_step_probe *probes, hx_error *error) {
    return share_out(context, step_one, count, (call){.replicas = replicas, .amount = steps, .probes = probes}, error);
}

static void begin_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    hx_cpu_minimize_begin(&c->context->workspaces[thread], replica_at(c, item), c->tolerance, c->amount);
}

hx_status hx_cpu_call_minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                     double tolerance, int32_t max_evaluations, hx_error *error) {
    const call arguments = {.replicas = replicas, .tolerance = tolerance, .amount = max_evaluations};
    return share_out(context, begin_one, count, arguments, error);
}

static void minimize_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    const hx_minimize_progress progress =
        hx_cpu_minimize(&c->context->workspaces[thread], replica_at(c, item), c->amount);
    if (c->progress)
        c->progress[item] = progress;
}

hx_status hx_cpu_call_minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                               hx_minimize_progress *progress, hx_error *error) {
    const call arguments = {.replicas = replicas, .amount = evaluations, .progress = progress};
    return share_out(context, minimize_one, count, arguments, error);
}

static void evaluate_one(void *argument, int32_t item, int thread) {
    const call *c = argument;
    const hx_query *query = &c->queries[item];
    const hx_cpu_replica *replica = c->context->replicas.items[query->replica];
    hx_cpu_workspace *workspace = &c->context->workspaces[thread];
    const double energy =
        hx_cpu_forces_evaluate(workspace->potential, replica->positions, &replica->frame->box,
                               c->context->states.items[query->state], workspace->forces, query->energy_by_force);
    if (query->energy)
        *query->energy = energy;
    for (int32_t atom = 0; query->forces && atom < workspace->system->atom_count; atom++) {
        const double components[3] = {workspace->forces[atom].x, workspace->forces[atom].y, workspace->forces[atom].z};
        for (int k = 0; k < 3; k++)
            query->forces[3 * (size_t)atom + k] = isfinite(components[k]) ? components[k] : NAN;
    }
}

hx_status hx_cpu_call_evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error) {
    return share_out(context, evaluate_one, count, (call){.queries = queries}, error);
}

static void fill_row(void *argument, int32_t item, int thread) {
    const call *c = argument;
    const hx_energy_row *row = &c->rows[item];
    const hx_cpu_replica *replica = c->context->replicas.items[row->replica];
    const hx_state **states = c->states + (size_t)thread * c->amount;
    for (int32_t s = 0; s < row->state_count; s++)
        states[s] = c->context->states.items[row->states[s]];
    if (row->state_count > 0)
        hx_cpu_forces_energies(c->context->workspaces[thread].potential, replica->positions, &replica->frame->box,
                               states, row->state_count, row->energies);
}

hx_status hx_cpu_call_energy_rows(hx_context *context, const hx_energy_row *rows, int32_t count, hx_error *error) {
    int32_t longest = 0;
    for (int32_t i = 0; i < count; i++)
        longest = rows[i].state_count > longest ? rows[i].state_count : longest;
    if (longest == 0)
        return HX_OK;
    const hx_state **states = calloc((size_t)((hx_cpu_context *)context)->workspace_count * longest, sizeof *states);
    if (!states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    const hx_status status =
        share_out(context, fill_row, count, (call){.rows = rows, .amount = longest, .states = states}, error);
    free(states);
    return status;
}
