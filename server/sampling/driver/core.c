#include "sampling/driver/core.h"

#include "base/build.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void *hx_run_allocate(hx_run *run, size_t count, size_t size) {
    void *memory = hx_arena_allocate(&run->arena, MAX(count, 1) * size);
    run->lacks_memory |= !memory;
    return memory;
}

hx_status hx_run_check_memory(const hx_run *run, hx_error *error) {
    if (run->lacks_memory)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a run of %d replicas", run->walker_count);
    return HX_OK;
}

/* ---- Time ---- */

static bool is_between_iterations(const hx_run *run) {
    for (int i = 0; i < run->moves.count; i++)
        if (run->moves.calls_made[i] > 0)
            return false;
    return run->stage == HX_STAGE_STEPPING && run->steps_done == 0 && run->active.count == run->live.count;
}

hx_run_phase hx_run_current_phase(const hx_run *run) {
    if (!run->saved.prepared)
        return HX_PHASE_MINIMIZATION;
    if (hx_run_next_sample(run) < 0)
        return HX_PHASE_EQUILIBRATION;
    return hx_run_next_sample(run) >= run->spec.iterations && is_between_iterations(run) ? HX_PHASE_FINISHED
                                                                                         : HX_PHASE_SAMPLING;
}

hx_status hx_run_await(hx_run *run, hx_run_stage stage, hx_error *error) {
    run->stage = stage;
    return hx_context_mark(run->context, &run->mark, error);
}

void hx_run_stepped(hx_run *run, int32_t steps) {
    run->steps_done += steps;
    memset(run->moves.calls_made, 0, sizeof run->moves.calls_made);
    if (run->steps_done == run->spec.steps_per_iteration)
        run->stage = HX_STAGE_MEASURING;
}

void hx_run_rewind_iteration(hx_run *run) {
    run->stage = HX_STAGE_STEPPING;
    run->steps_done = 0;
    run->rows_done = 0;
    run->active.count = 0;
    run->companions.wait = true;
    memset(run->moves.calls_made, 0, sizeof run->moves.calls_made);
}

void hx_run_begin_iteration(hx_run *run) {
    hx_run_rewind_iteration(run);
    run->companions.wait = false;
    for (int32_t i = 0; i < run->live.count; i++)
        hx_run_activate(run, run->live.walkers[i]);
}

/* ---- States ---- */

hx_status hx_run_set_state(hx_run *run, int32_t index, hx_state *state, hx_error *error) {
    hx_replaced_state *replaced = &run->replaced[index];
    if (replaced->state) {
        hx_context_remove_state(run->context, replaced->id);
        hx_state_free(replaced->state);
        replaced->state = NULL;
    }
    hx_state_id id = 0;
    if (hx_context_add_state(run->context, state, &id, error) != HX_OK) {
        hx_state_free(state);
        return error->status;
    }
    *replaced = (hx_replaced_state){run->states[index], run->state_ids[index]};
    run->states[index] = state;
    run->state_ids[index] = id;
    return HX_OK;
}

/* ---- Walkers ---- */

hx_dynamics hx_run_dynamics(const hx_run *run, int32_t walker) {
    return (hx_dynamics){
        .timestep = run->spec.timestep,
        .friction = run->spec.friction,
        .constraint_tolerance = run->spec.constraint_tolerance,
        .seed = run->spec.seed,
        .stream = (uint32_t)walker,
        .retry = (uint32_t)run->saved.walkers[walker].retries,
    };
}

static void append(const hx_run *run, hx_walker_list *list, int32_t walker) {
    list->walkers[list->count] = walker;
    list->ids[list->count++] = run->walker_ids[walker];
}

void hx_run_activate(hx_run *run, int32_t walker) {
    append(run, &run->active, walker);
}

void hx_run_list_live(hx_run *run) {
    run->live.count = 0;
    for (int32_t walker = 0; walker < run->walker_count; walker++)
        if (run->walker_ids[walker] != HX_NONE)
            append(run, &run->live, walker);
}

hx_status hx_run_add_walker(hx_run *run, int32_t walker, int32_t state, hx_error *error) {
    const hx_dynamics dynamics = hx_run_dynamics(run, walker);
    hx_replica_id id = HX_NONE;
    HX_TRY(hx_context_add_replica(run->context, run->state_ids[state], &dynamics, &id, error));
    run->walker_ids[walker] = id;
    run->assigned[walker] = run->state_ids[state];
    return HX_OK;
}

void hx_run_remove_walker(hx_run *run, int32_t walker) {
    hx_context_remove_replica(run->context, run->walker_ids[walker]);
    run->walker_ids[walker] = HX_NONE;
}

hx_status hx_run_load(hx_run *run, int32_t walker, hx_error *error) {
    const hx_saved_walker *saved = &run->saved.walkers[walker];
    const hx_replica_id id = run->walker_ids[walker];
    const size_t count = (size_t)run->system->atom_count * 3;
    const double scale = sqrt(run->states[saved->next_state]->temperature / run->states[saved->state]->temperature);
    hx_replica_data data = saved->data;
    data.velocities = malloc(count * sizeof(double));
    if (!data.velocities)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a replica's velocities");
    for (size_t i = 0; i < count; i++)
        data.velocities[i] = scale * saved->data.velocities[i];
    const hx_status status = hx_context_write(run->context, id, &data, error);
    free(data.velocities);
    HX_TRY(status);
    return run->saved.iterations == 0 ? hx_context_constrain(run->context, &id, 1, error) : HX_OK;
}

hx_status hx_run_clone_walker(hx_run *run, int32_t walker, int32_t original, int32_t state, hx_error *error) {
    const hx_replica_data *source = &run->saved.walkers[original].data;
    const size_t bytes = (size_t)run->system->atom_count * sizeof(double[3]);
    hx_saved_walker *clone = &run->incoming.walkers[walker];
    memcpy(clone->data.positions, source->positions, bytes);
    memcpy(clone->data.velocities, source->velocities, bytes);
    clone->data.box = source->box;
    clone->data.barostat = source->barostat;
    clone->data.step = hx_run_step(run);
    clone->state = clone->next_state = state;
    HX_TRY(hx_run_add_walker(run, walker, state, error));
    return hx_context_write(run->context, run->walker_ids[walker], &clone->data, error);
}
