#include "sampling/driver/iteration.h"

#include "base/clock.h"
#include "sampling/driver/faults.h"
#include "sampling/driver/profile.h"
#include "sampling/driver/schedule.h"

hx_status hx_run_queue_energies(hx_run *run, int32_t rows, hx_error *error) {
    for (int32_t i = run->rows_done; i < run->rows_done + rows; i++)
        run->rows[i] = run->sampler->next_row(run, run->live.walkers[i]);
    HX_TRY(hx_context_energy_rows(run->context, run->rows + run->rows_done, rows, error));
    run->rows_done += rows;
    if (run->rows_done < run->live.count)
        return HX_OK;
    HX_TRY(hx_context_report(run->context, run->live.ids, run->live.count, run->listed_reports, error));
    if (run->companions.count > 0)
        HX_TRY(run->sampler->measure_companions(run, error));
    return hx_run_await(run, HX_STAGE_MEASURED, error);
}

/* Kept apart from the energies, because an owner polls a mark of its own after those. Were the walkers read before that
 * mark, the host would copy them all while the device stood idle, and not after it has queued the next steps. */
hx_status hx_run_queue_reading(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->live.count; i++)
        HX_TRY(
            hx_context_read(run->context, run->live.ids[i], &run->incoming.walkers[run->live.walkers[i]].data, error));
    HX_TRY(hx_context_mark(run->context, &run->read_mark, error));
    const bool needs_boxes = run->system->barostat.surface_tension != 0; /* they are part of the reduced energy */
    if (run->sampler->needs_frames || needs_boxes)
        run->mark = run->read_mark;
    run->stage = HX_STAGE_AWAITING_ENERGIES;
    return HX_OK;
}

/* Every walker stays where it is, unless the sampler says otherwise. */
static void label_incoming(hx_run *run) {
    for (int32_t i = 0; i < run->walker_count; i++) {
        const hx_saved_walker *last = &run->saved.walkers[i];
        hx_saved_walker *walker = &run->incoming.walkers[i];
        walker->state = walker->next_state = last->next_state;
        walker->replica = walker->next_replica = last->next_replica;
        walker->retries = last->retries;
        walker->hidden_retries = last->hidden_retries;
    }
}

static hx_status assign_states(hx_run *run, hx_error *error) {
    int32_t moved = 0;
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        const hx_state_id state = run->state_ids[run->incoming.walkers[walker].next_state];
        if (state != run->assigned[walker]) {
            run->moved_ids[moved] = run->live.ids[i];
            run->moved_to[moved++] = run->assigned[walker] = state;
        }
    }
    return moved > 0 ? hx_context_assign(run->context, run->moved_ids, run->moved_to, moved, error) : HX_OK;
}

static void adopt_incoming(hx_run *run) {
    const hx_saved_run old = run->saved;
    run->saved.walkers = run->incoming.walkers;
    run->saved.vectors = run->incoming.vectors;
    run->saved.iterations++;
    run->incoming.walkers = old.walkers;
    run->incoming.vectors = old.vectors;
}

static bool has_frame(const hx_run *run) {
    const int64_t taken = hx_run_next_sample(run);
    return taken > 0 && run->spec.frame_interval > 0 && taken % run->spec.frame_interval == 0;
}

hx_status hx_run_end_iteration(hx_run *run, hx_error *error) {
    const bool has_faults = hx_run_find_faults(run);
    hx_run_collect_profile(run, !has_faults);
    if (has_faults)
        return hx_run_retry_or_fail(run, error);
    label_incoming(run);
    HX_TRY(run->sampler->end_iteration(run, error));
    hx_run_list_live(run);
    HX_TRY(assign_states(run, error));
    hx_run_count_moves(run);
    adopt_incoming(run);
    hx_run_begin_iteration(run);
    run->observation_due = true;
    run->observation_mark = run->read_mark;
    if (hx_run_next_sample(run) > 0)
        run->saved.seconds.exchange += hx_now() - run->clock;
    return HX_OK;
}

static hx_status cut_frame(hx_run *run, hx_error *error) {
    hx_frames *frames = &run->gathered.frames;
    HX_TRY(hx_frames_grow(frames, error));
    for (const hx_saved_walker *walker = run->saved.walkers; walker < run->saved.walkers + run->walker_count;
         walker++) {
        if (walker->replica == HX_NONE)
            continue;
        const size_t slot =
            (size_t)frames->count * frames->track_count + hx_walker_track(walker, run->spec.sampled_count);
        float *positions = frames->positions + slot * frames->atom_count * 3;
        frames->boxes[slot] = walker->data.box;
        for (size_t n = 0; n < (size_t)frames->atom_count; n++) {
            const size_t atom = run->spec.frame_atoms ? (size_t)run->spec.frame_atoms[n] : n;
            for (int axis = 0; axis < 3; axis++)
                positions[3 * n + axis] = (float)walker->data.positions[3 * atom + axis];
        }
    }
    frames->samples[frames->count++] = hx_run_next_sample(run) - 1;
    return HX_OK;
}

hx_status hx_run_observe(hx_run *run, hx_error *error) {
    run->observation_due = false;
    if (run->sampler->observe)
        run->sampler->observe(run);
    hx_image_watch_observe(&run->image_watch, &run->saved, run->spec.steps_per_iteration);
    return has_frame(run) ? cut_frame(run, error) : HX_OK;
}
