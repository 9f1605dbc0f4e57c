/* The engine part of a checkpoint is a header, a record for each walker that is in use, their snapshots, any moves
 * in progress, and then the companions. Only the build that wrote that part reads it, so its layout is free to change.
 */
#include "sampling/driver/output.h"

#include "sampling/driver/companions.h"
#include "sampling/driver/minimization.h"
#include "sampling/driver/schedule.h"

#include <stdlib.h>
#include <string.h>

enum { LAYOUT = 3, ALIGNMENT = 16 };

/* All of it must match. */
typedef struct {
    char snapshot_tag[sizeof((hx_context_info *)0)->snapshot_tag];
    uint64_t snapshot_bytes;
    int64_t iterations;
    int32_t prepared;
    int32_t layout;
} engine_identity;

typedef struct {
    engine_identity identity;
    int32_t steps_done;
    int32_t evaluations_done;
    int32_t companion_count;
    int32_t companions_wait;
} engine_header;

typedef struct {
    hx_replica_report report;
    bool active;
} engine_walker;

static size_t aligned(size_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static engine_identity identify(const hx_run *run) {
    const hx_context_info info = hx_context_describe(run->context);
    engine_identity identity = {
        .snapshot_bytes = info.snapshot_bytes,
        .iterations = run->saved.iterations,
        .prepared = run->saved.prepared,
        .layout = LAYOUT,
    };
    memcpy(identity.snapshot_tag, info.snapshot_tag, strnlen(info.snapshot_tag, sizeof info.snapshot_tag));
    return identity;
}

/* For an index of run->live. The moves come where the next snapshot would. */
static size_t snapshot_offset(const hx_run *run, const engine_identity *identity, int32_t index) {
    return aligned(sizeof(engine_header) + run->live.count * sizeof(engine_walker)) +
           index * aligned(identity->snapshot_bytes);
}

static size_t companions_offset(const hx_run *run, const engine_identity *identity) {
    return aligned(snapshot_offset(run, identity, run->live.count) + hx_run_moves_bytes(run));
}

static hx_status save_walkers(hx_run *run, hx_checkpoint *checkpoint, hx_error *error) {
    const engine_identity identity = identify(run);
    const size_t moves_offset = snapshot_offset(run, &identity, run->live.count);
    const int32_t companion_count = hx_run_companions_to_save(run);
    const size_t size = companions_offset(run, &identity) + hx_run_companions_bytes(run, companion_count);
    engine_header *header = calloc(1, size);
    if (!header)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a checkpoint of %zu bytes", size);
    checkpoint->engine = header;
    checkpoint->engine_size = size;
    *header = (engine_header){identity, run->steps_done, run->evaluations_done, companion_count, run->companions.wait};
    hx_run_save_moves(run, (char *)header + moves_offset);
    engine_walker *records = (engine_walker *)(header + 1);
    for (int32_t i = 0, next_active = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        const hx_replica_id id = run->live.ids[i];
        records[i].active = next_active < run->active.count && run->active.walkers[next_active] == walker;
        next_active += records[i].active;
        HX_TRY(hx_context_save(run->context, id, (char *)header + snapshot_offset(run, &identity, i), error));
        /* Restoring a walker may clear its fault, which the run has yet to hear of. */
        if (run->resumed_faults[walker].fault != HX_OK)
            records[i].report = run->resumed_faults[walker];
        else
            HX_TRY(hx_context_report(run->context, &id, 1, &records[i].report, error));
    }
    return hx_run_save_companions(run, (char *)header + companions_offset(run, &identity), error);
}

bool hx_run_can_restore(const hx_run *run, const hx_checkpoint *checkpoint) {
    const engine_identity identity = identify(run);
    engine_header header;
    if (!checkpoint->engine || checkpoint->engine_size < sizeof header)
        return false;
    memcpy(&header, checkpoint->engine, sizeof header);
    return memcmp(&header.identity, &identity, sizeof identity) == 0 && header.steps_done >= 0 &&
           header.steps_done <= run->spec.steps_per_iteration && header.companion_count >= 0 &&
           checkpoint->engine_size ==
               companions_offset(run, &identity) + hx_run_companions_bytes(run, header.companion_count);
}

hx_status hx_run_restore(hx_run *run, const hx_checkpoint *checkpoint, hx_error *error) {
    const char *bytes = checkpoint->engine;
    engine_header header;
    memcpy(&header, bytes, sizeof header);
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        engine_walker record;
        memcpy(&record, bytes + sizeof header + i * sizeof record, sizeof record);
        if (record.report.fault != HX_OK) {
            if (!run->saved.prepared)
                return hx_run_begin(run, error);
            run->resumed_faults[walker] = record.report;
            HX_TRY(hx_run_load(run, walker, error));
            if (record.active && header.companion_count > 0) /* they must end the iteration even if no walker can */
                hx_run_activate(run, walker);
            continue;
        }
        HX_TRY(hx_context_restore(run->context, run->live.ids[i], bytes + snapshot_offset(run, &header.identity, i),
                                  error));
        if (record.active)
            hx_run_activate(run, walker);
    }
    HX_TRY(hx_run_restore_companions(run, bytes + companions_offset(run, &header.identity), header.companion_count,
                                     error));
    run->companions.wait = header.companions_wait;
    run->evaluations_done = header.evaluations_done;
    run->stage = run->saved.prepared ? HX_STAGE_STEPPING : HX_STAGE_MINIMIZING;
    hx_run_stepped(run, run->active.count > 0 ? header.steps_done : run->spec.steps_per_iteration);
    hx_run_restore_moves(run, bytes + snapshot_offset(run, &header.identity, run->live.count));
    return HX_OK;
}

void hx_run_begin_gathering(hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    const int64_t first = hx_run_next_sample(run);
    run->gathered = (hx_run_output){
        .samples = hx_samples_empty(spec->replica_count, spec->state_count, spec->sampled_count),
        .frames = {.track_count = spec->replica_count, .atom_count = spec->frame_atom_count},
    };
    run->gathered.samples.first = first > 0 ? first : 0;
}

hx_status hx_run_begin_output(hx_run *run, hx_error *error) {
    run->output_wanted = false;
    run->output_stage = HX_OUTPUT_ON_DEVICE;
    if (run->failure.status == HX_OK && run->sampler->save)
        HX_TRY(save_walkers(run, &run->output.checkpoint, error));
    return hx_context_mark(run->context, &run->output_mark, error);
}

static hx_status save_portable_part(hx_run *run, hx_error *error) {
    hx_sections_close(&run->saved.sections);
    HX_TRY(run->sampler->save(run, &run->saved.sections, error));
    return hx_saved_run_pack(&run->saved, &run->output.checkpoint, error);
}

/* No iteration can have ended since the output began, because its mark would have come later. */
hx_status hx_run_end_output(hx_run *run, hx_error *error) {
    const bool is_over = run->failure.status != HX_OK || hx_run_current_phase(run) == HX_PHASE_FINISHED;
    if (run->sampler->save)
        HX_TRY(save_portable_part(run, error));
    if (run->sampler->estimate && is_over)
        HX_TRY(run->sampler->estimate(run, error));
    run->gathered.checkpoint = run->output.checkpoint;
    run->output = run->gathered;
    run->output_stage = HX_OUTPUT_READY;
    hx_run_begin_gathering(run);
    return HX_OK;
}

bool hx_run_take_output(hx_run *run, hx_run_output *output) {
    if (run->output_stage != HX_OUTPUT_READY)
        return false;
    *output = run->output;
    run->output = (hx_run_output){0};
    run->output_stage = HX_OUTPUT_NONE;
    return true;
}

void hx_run_output_close(hx_run_output *output) {
    hx_samples_close(&output->samples);
    hx_frames_close(&output->frames);
    free(output->retries);
    hx_warnings_close(&output->warnings);
    hx_sections_close(&output->findings);
    free(output->respaced_ladder);
    hx_checkpoint_close(&output->checkpoint);
    *output = (hx_run_output){0};
}
