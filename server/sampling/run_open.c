#include "base/clock.h"
#include "sampling/run_private.h"

#include <stdlib.h>
#include <string.h>

/* Notes a failure in `complete`, so that a list of allocations needs one check. */
static void *allocate(size_t count, size_t size, bool *complete) {
    void *memory = calloc(count, size);
    *complete &= memory != NULL;
    return memory;
}

static bool allocate_arrays(hx_run *run) {
    const size_t states = (size_t)run->spec.state_count;
    const size_t replicas = (size_t)run->spec.replica_count;
    bool complete = true;
    run->states = allocate(states, sizeof *run->states, &complete);
    run->state_ids = allocate(states, sizeof *run->state_ids, &complete);
    run->replica_ids = allocate(replicas, sizeof *run->replica_ids, &complete);
    run->active = allocate(replicas, sizeof *run->active, &complete);
    run->active_ids = allocate(replicas, sizeof *run->active_ids, &complete);
    run->energies = allocate(replicas * states, sizeof *run->energies, &complete);
    run->rows = allocate(replicas, sizeof *run->rows, &complete);
    run->occupants = allocate(replicas, sizeof *run->occupants, &complete);
    run->reports = allocate(replicas, sizeof *run->reports, &complete);
    run->progress = allocate(replicas, sizeof *run->progress, &complete);
    run->resumed_faults = allocate(replicas, sizeof *run->resumed_faults, &complete);
    run->next_states = allocate(replicas, sizeof *run->next_states, &complete);
    run->moved_ids = allocate(replicas, sizeof *run->moved_ids, &complete);
    run->moved_to = allocate(replicas, sizeof *run->moved_to, &complete);
    if (run->spec.frame_atoms)
        run->frame_atoms = allocate(run->spec.frame_atom_count, sizeof *run->frame_atoms, &complete);
    return complete && hx_run_moves_init(run);
}

static hx_status adopt_spec(hx_run *run, const hx_run_spec *spec, hx_error *error) {
    HX_TRY(hx_run_spec_check(spec, error));
    run->spec = *spec;
    run->system = spec->states[0]->system;
    if (spec->nearby_states >= spec->state_count - 1)
        run->spec.nearby_states = 0;
    if (!allocate_arrays(run))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a run of %d replicas", spec->replica_count);
    run->spec.states = memcpy(run->states, spec->states, spec->state_count * sizeof *run->states);
    if (spec->frame_atoms)
        run->spec.frame_atoms = memcpy(run->frame_atoms, spec->frame_atoms, spec->frame_atom_count * sizeof(int32_t));
    else
        run->spec.frame_atom_count = run->system->atom_count;
    return hx_saved_run_init(&run->incoming, run->system->atom_count, spec->replica_count, error);
}

static hx_status save_start(hx_run *run, const hx_run_start *start, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    const size_t bytes = (size_t)run->system->atom_count * 3 * sizeof(double);
    HX_TRY(hx_saved_run_init(&run->saved, run->system->atom_count, spec->replica_count, error));
    for (int32_t i = 0; i < spec->replica_count; i++) {
        hx_saved_replica *replica = &run->saved.replicas[i];
        replica->state = replica->next_state = i % spec->sampled_count;
        replica->data.box = start->box;
        memcpy(replica->data.positions, start->positions, bytes);
        if (start->velocities && spec->sampled_count == 1 && spec->minimize_evaluations == 0)
            memcpy(replica->data.velocities, start->velocities, bytes);
    }
    return HX_OK;
}

static bool saved_fits_spec(hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    if (run->saved.atom_count != run->system->atom_count || run->saved.replica_count != spec->replica_count)
        return false;
    int32_t *occupants = run->next_states;
    for (int32_t i = 0; i < spec->replica_count; i++) {
        const hx_saved_replica *replica = &run->saved.replicas[i];
        hx_error ignored;
        if (replica->state >= spec->sampled_count || replica->next_state >= spec->sampled_count ||
            ++occupants[replica->next_state] > spec->replica_count / spec->sampled_count ||
            replica->data.step % spec->steps_per_iteration != 0 ||
            replica->data.step / spec->steps_per_iteration != run->saved.iterations ||
            hx_system_check_box(run->system, &replica->data.box, &ignored) != HX_OK)
            return false;
    }
    return true;
}

static hx_status join_context(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->spec.state_count; i++) {
        HX_TRY(hx_context_add_state(run->context, run->states[i], &run->state_ids[i], error));
        run->states_added++;
    }
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        const hx_dynamics dynamics = hx_run_dynamics(run, i);
        const hx_state_id state = run->state_ids[run->saved.replicas[i].next_state];
        HX_TRY(hx_context_add_replica(run->context, state, &dynamics, &run->replica_ids[i], error));
        run->replicas_added++;
    }
    return HX_OK;
}

/* From `start`, or if that is NULL from `checkpoint`. */
static hx_status build(hx_run *run, const hx_run_spec *spec, const hx_run_start *start, const hx_checkpoint *checkpoint,
                       hx_error *error) {
    HX_TRY(adopt_spec(run, spec, error));
    if (start) {
        HX_TRY(save_start(run, start, error));
    } else {
        HX_TRY(hx_saved_run_unpack(checkpoint->portable, checkpoint->portable_size, &run->saved, error));
        if (!saved_fits_spec(run))
            return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint does not belong to this run");
    }
    HX_TRY(join_context(run, error));
    hx_run_begin_gathering(run);
    if (!start && hx_run_can_restore(run, checkpoint))
        return hx_run_restore(run, checkpoint, error);
    return hx_run_begin(run, error);
}

static hx_status create(hx_context *context, const hx_run_spec *spec, const hx_run_start *start,
                        const hx_checkpoint *checkpoint, hx_run **run, hx_error *error) {
    *run = calloc(1, sizeof **run);
    if (!*run)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a run");
    (*run)->context = context;
    (*run)->clock = hx_now();
    const hx_status status = build(*run, spec, start, checkpoint, error);
    if (status != HX_OK) {
        hx_run_close(*run);
        *run = NULL;
    }
    return status;
}

hx_status hx_run_open(hx_context *context, const hx_run_spec *spec, const hx_run_start *start, hx_run **run,
                      hx_error *error) {
    return create(context, spec, start, NULL, run, error);
}

hx_status hx_run_resume(hx_context *context, const hx_run_spec *spec, const hx_checkpoint *checkpoint, hx_run **run,
                        hx_error *error) {
    return create(context, spec, NULL, checkpoint, run, error);
}

void hx_run_close(hx_run *run) {
    if (!run)
        return;
    if (!run->ended && run->replicas_added > 0) {
        hx_error ignored; /* a device that has failed writes no more outputs either */
        hx_context_finish(run->context, &ignored);
    }
    for (int32_t i = 0; i < run->replicas_added; i++)
        hx_context_remove_replica(run->context, run->replica_ids[i]);
    for (int32_t i = 0; i < run->states_added; i++)
        hx_context_remove_state(run->context, run->state_ids[i]);
    hx_run_moves_close(&run->moves);
    hx_saved_run_close(&run->saved);
    hx_saved_run_close(&run->incoming);
    hx_run_output_close(&run->gathered);
    hx_run_output_close(&run->output);
    void *arrays[] = {run->states,         run->frame_atoms, run->state_ids, run->replica_ids, run->active,
                      run->active_ids,     run->energies,    run->reports,   run->progress,    run->moved_ids,
                      run->resumed_faults, run->next_states, run->moved_to,  run->rows,        run->occupants};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        free(arrays[i]);
    free(run);
}
