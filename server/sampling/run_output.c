/* Outputs, and the engine part of a checkpoint: a header, a record for each replica, their snapshots, then any
 * moves in progress. Only the build that wrote that part reads it, so its layout is free to change. */
#include "sampling/run_private.h"

#include <stdlib.h>
#include <string.h>

enum { LAYOUT = 1, ALIGNMENT = 16 };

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
} engine_header;

typedef struct {
    hx_replica_report report;
    bool active;
} engine_replica;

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

/* With replica_count as the replica, where the moves are. */
static size_t snapshot_offset(const hx_run *run, const engine_identity *identity, int32_t replica) {
    return aligned(sizeof(engine_header) + run->spec.replica_count * sizeof(engine_replica)) +
           replica * aligned(identity->snapshot_bytes);
}

static hx_status save_replicas(hx_run *run, hx_checkpoint *checkpoint, hx_error *error) {
    const engine_identity identity = identify(run);
    const size_t moves_offset = snapshot_offset(run, &identity, run->spec.replica_count);
    const size_t size = moves_offset + hx_run_moves_bytes(run);
    engine_header *header = calloc(1, size);
    if (!header)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a checkpoint of %zu bytes", size);
    checkpoint->engine = header;
    checkpoint->engine_size = size;
    *header = (engine_header){identity, run->steps_done, run->evaluations_done};
    hx_run_save_moves(run, (char *)header + moves_offset);
    engine_replica *records = (engine_replica *)(header + 1);
    for (int32_t i = 0; i < run->active_count; i++)
        records[run->active[i]].active = true;
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        const hx_replica_id id = run->replica_ids[i];
        HX_TRY(hx_context_save(run->context, id, (char *)header + snapshot_offset(run, &identity, i), error));
        /* Restoring a replica may clear its fault, which the run has yet to hear of. */
        if (run->resumed_faults[i].fault != HX_OK)
            records[i].report = run->resumed_faults[i];
        else
            HX_TRY(hx_context_report(run->context, &id, 1, &records[i].report, error));
    }
    return HX_OK;
}

bool hx_run_can_restore(const hx_run *run, const hx_checkpoint *checkpoint) {
    const engine_identity identity = identify(run);
    const size_t size = snapshot_offset(run, &identity, run->spec.replica_count) + hx_run_moves_bytes(run);
    if (!checkpoint->engine || checkpoint->engine_size != size)
        return false;
    engine_header header;
    memcpy(&header, checkpoint->engine, sizeof header);
    return memcmp(&header.identity, &identity, sizeof identity) == 0 && header.steps_done >= 0 &&
           header.steps_done <= run->spec.steps_per_iteration;
}

hx_status hx_run_restore(hx_run *run, const hx_checkpoint *checkpoint, hx_error *error) {
    const char *bytes = checkpoint->engine;
    engine_header header;
    memcpy(&header, bytes, sizeof header);
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        engine_replica record;
        memcpy(&record, bytes + sizeof header + i * sizeof record, sizeof record);
        if (record.report.fault != HX_OK) {
            if (!run->saved.prepared) {
                run->active_count = 0;
                return hx_run_begin(run, error);
            }
            run->resumed_faults[i] = record.report;
            HX_TRY(hx_run_load(run, i, error));
            continue;
        }
        HX_TRY(hx_context_restore(run->context, run->replica_ids[i], bytes + snapshot_offset(run, &header.identity, i),
                                  error));
        if (record.active)
            hx_run_activate(run, i);
    }
    run->evaluations_done = header.evaluations_done;
    run->stage = run->saved.prepared ? HX_STAGE_STEPPING : HX_STAGE_MINIMIZING;
    hx_run_stepped(run, run->active_count > 0 ? header.steps_done : run->spec.steps_per_iteration);
    hx_run_restore_moves(run, bytes + snapshot_offset(run, &header.identity, run->spec.replica_count));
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
    if (run->failure.status == HX_OK)
        HX_TRY(save_replicas(run, &run->output.checkpoint, error));
    return hx_context_mark(run->context, &run->output_mark, error);
}

/* No iteration can have ended since the output began, because its mark would have come later. */
hx_status hx_run_end_output(hx_run *run, hx_error *error) {
    HX_TRY(hx_saved_run_pack(&run->saved, &run->output.checkpoint, error));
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
    hx_checkpoint_close(&output->checkpoint);
    *output = (hx_run_output){0};
}
