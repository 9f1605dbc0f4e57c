/* Building a run, from a start or from a checkpoint, and taking it down. */
#include "base/build.h"
#include "base/clock.h"
#include "sampling/driver/companions.h"
#include "sampling/driver/minimization.h"
#include "sampling/driver/output.h"
#include "sampling/driver/schedule.h"
#include "sampling/samplers/replica_exchange.h"
#include "sampling/switching/protocol.h"
#include "sampling/switching/sampler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static hx_sampler_type sampler_of(const hx_run_spec *spec) {
    if (spec->sampler)
        return *spec->sampler;
    return hx_is_switching(&spec->options) ? hx_switching_sampler() : hx_replica_exchange;
}

hx_status hx_run_check(const hx_run_spec *spec, hx_error *error) {
    HX_TRY(hx_run_spec_check(spec, error));
    return hx_moves_check_run(spec, error);
}

hx_run_size hx_run_size_of(const hx_run_spec *spec) {
    const hx_sampler_size size = sampler_of(spec).size(spec);
    /* Each of the sampler's states may have its predecessor beside it. */
    return (hx_run_size){size.walkers + size.companions,
                         spec->state_count + 2 * size.own_states + size.companion_states, size.row_states,
                         size.companion_evaluations};
}

static hx_status allocate_arrays(hx_run *run, hx_error *error) {
    const int32_t walkers = run->walker_count;
    HX_RUN_ALLOCATE(run, run->states, run->state_count);
    HX_RUN_ALLOCATE(run, run->state_ids, run->state_count);
    HX_RUN_ALLOCATE(run, run->replaced, run->state_count);
    HX_RUN_ALLOCATE(run, run->walker_ids, walkers);
    HX_RUN_ALLOCATE(run, run->assigned, walkers);
    HX_RUN_ALLOCATE(run, run->origins, walkers);
    HX_RUN_ALLOCATE(run, run->live.walkers, walkers);
    HX_RUN_ALLOCATE(run, run->live.ids, walkers);
    HX_RUN_ALLOCATE(run, run->active.walkers, walkers);
    HX_RUN_ALLOCATE(run, run->active.ids, walkers);
    HX_RUN_ALLOCATE(run, run->rows, walkers);
    HX_RUN_ALLOCATE(run, run->listed_reports, walkers);
    HX_RUN_ALLOCATE(run, run->progress, walkers);
    HX_RUN_ALLOCATE(run, run->reports, walkers);
    HX_RUN_ALLOCATE(run, run->resumed_faults, walkers);
    HX_RUN_ALLOCATE(run, run->moved_ids, walkers);
    HX_RUN_ALLOCATE(run, run->moved_to, walkers);
    for (int32_t i = 0; run->walker_ids && i < walkers; i++)
        run->walker_ids[i] = HX_NONE;
    return hx_run_check_memory(run, error);
}

static hx_status copy_frame_atoms(hx_run *run, hx_error *error) {
    hx_run_spec *spec = &run->spec;
    int32_t *atoms = NULL;
    if (!spec->frame_atoms)
        spec->frame_atom_count = run->system->atom_count;
    else if (HX_RUN_ALLOCATE(run, atoms, spec->frame_atom_count))
        spec->frame_atoms = memcpy(atoms, spec->frame_atoms, spec->frame_atom_count * sizeof *atoms);
    return hx_run_check_memory(run, error);
}

static hx_status adopt_spec(hx_run *run, const hx_run_spec *spec, hx_error *error) {
    HX_TRY(hx_run_check(spec, error));
    run->spec = *spec;
    run->system = spec->states[0]->system;
    hx_sampler_type *sampler = hx_run_allocate(run, 1, sizeof *sampler);
    HX_TRY(hx_run_check_memory(run, error));
    *sampler = sampler_of(spec);
    run->sampler = sampler;
    if (spec->nearby_states >= spec->state_count - 1)
        run->spec.nearby_states = 0;
    const hx_sampler_size size = run->sampler->size(spec);
    run->walker_count = size.walkers;
    run->state_count = spec->state_count + size.own_states;
    HX_TRY(allocate_arrays(run, error));
    HX_TRY(hx_image_watch_open(&run->image_watch, run->system, &run->arena, error));
    HX_TRY(copy_frame_atoms(run, error));
    HX_TRY(hx_run_open_moves(run, error));
    HX_TRY(hx_run_open_companions(run, size.companions, error));
    run->spec.is_profiled &= size.companions == 0; /* a profile steps only the walkers */
    run->spec.states = run->states;
    for (int32_t i = 0; i < spec->state_count; i++) {
        HX_TRY(hx_context_add_state(run->context, spec->states[i], &run->state_ids[i], error));
        run->states[i] = spec->states[i];
    }
    return hx_saved_run_init(&run->incoming, run->system->atom_count, run->walker_count, error);
}

static hx_status save_start(hx_run *run, const hx_run_start *start, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    const size_t bytes = (size_t)run->system->atom_count * sizeof(double[3]);
    HX_TRY(hx_saved_run_init(&run->saved, run->system->atom_count, run->walker_count, error));
    HX_TRY(run->sampler->start(run, error));
    for (hx_saved_walker *walker = run->saved.walkers; walker < run->saved.walkers + run->walker_count; walker++) {
        if (walker->state == HX_NONE)
            continue;
        walker->data.box = start->box;
        memcpy(walker->data.positions, start->positions, bytes);
        if (start->velocities && spec->sampled_count == 1 && spec->minimize_evaluations == 0)
            memcpy(walker->data.velocities, start->velocities, bytes);
    }
    return HX_OK;
}

static bool has_state(const hx_run *run, int32_t state) {
    return state == HX_NONE || (state < run->state_count && run->states[state]);
}

static bool walkers_fit(const hx_run *run) {
    const int32_t steps = run->spec.steps_per_iteration;
    for (const hx_saved_walker *walker = run->saved.walkers; walker < run->saved.walkers + run->walker_count;
         walker++) {
        hx_error ignored;
        if (walker->state != HX_NONE &&
            (!has_state(run, walker->state) || !has_state(run, walker->next_state) || walker->data.step % steps != 0 ||
             walker->data.step / steps != run->saved.iterations ||
             hx_system_check_box(run->system, &walker->data.box, &ignored) != HX_OK))
            return false;
    }
    return true;
}

static hx_status restore_saved(hx_run *run, const hx_checkpoint *checkpoint, hx_error *error) {
    HX_TRY(hx_saved_run_unpack(checkpoint->portable, checkpoint->portable_size, &run->saved, error));
    if (!run->sampler->restore || run->saved.atom_count != run->system->atom_count ||
        run->saved.walker_count != run->walker_count)
        return hx_run_refuse_checkpoint(error);
    HX_TRY(run->sampler->restore(run, &run->saved.sections, error));
    return walkers_fit(run) ? HX_OK : hx_run_refuse_checkpoint(error);
}

/* From `start`, or if that is NULL from `checkpoint`. */
static hx_status build(hx_run *run, const hx_run_spec *spec, const hx_run_start *start, const hx_checkpoint *checkpoint,
                       hx_error *error) {
    HX_TRY(adopt_spec(run, spec, error));
    hx_run_begin_gathering(run);
    HX_TRY(run->sampler->open(run, error));
    HX_TRY(start ? save_start(run, start, error) : restore_saved(run, checkpoint, error));
    for (int32_t i = 0; i < run->walker_count; i++)
        if (run->saved.walkers[i].next_state != HX_NONE)
            HX_TRY(hx_run_add_walker(run, i, run->saved.walkers[i].next_state, error));
    hx_run_list_live(run);
    run->gathered.samples.first = MAX(hx_run_next_sample(run), 0);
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

static void remove_state(hx_run *run, hx_state *state, hx_state_id id, bool is_own) {
    if (state)
        hx_context_remove_state(run->context, id);
    if (is_own)
        hx_state_free(state);
}

static void leave_context(hx_run *run) {
    if (!run->ended && run->live.count > 0) {
        hx_error ignored; /* a device that has failed writes no more outputs either */
        hx_context_finish(run->context, &ignored);
    }
    for (int32_t i = 0; i < run->walker_count; i++)
        if (run->walker_ids[i] != HX_NONE)
            hx_run_remove_walker(run, i);
    for (int32_t i = 0; i < run->companions.count; i++)
        hx_run_stop_companion(run, i, HX_COMPANION_IDLE);
    if (run->sampler->close)
        run->sampler->close(run);
    for (int32_t i = 0; i < run->state_count; i++) {
        remove_state(run, run->states[i], run->state_ids[i], i >= run->spec.state_count);
        remove_state(run, run->replaced[i].state, run->replaced[i].id, true);
    }
}

void hx_run_close(hx_run *run) {
    if (!run)
        return;
    if (run->states && run->states[0])
        leave_context(run);
    hx_saved_run_close(&run->saved);
    hx_saved_run_close(&run->incoming);
    hx_run_output_close(&run->gathered);
    hx_run_output_close(&run->output);
    hx_arena_free(run->arena);
    free(run);
}
