#include "sampling/driver/companions.h"

#include <stddef.h>
#include <string.h>
#include <sys/param.h>

hx_status hx_run_open_companions(hx_run *run, int32_t count, hx_error *error) {
    hx_run_companions *companions = &run->companions;
    HX_RUN_ALLOCATE(run, companions->items, count);
    HX_RUN_ALLOCATE(run, companions->offered, count > 0 ? run->walker_count + count : 0);
    HX_TRY(hx_run_check_memory(run, error));
    companions->count = count;
    return HX_OK;
}

/* The noise goes by the step count too, so a companion that starts again does not repeat it. */
static hx_status add(hx_run *run, int32_t index, hx_error *error) {
    hx_companion *companion = &run->companions.items[index];
    hx_dynamics dynamics = hx_run_dynamics(run, 0);
    dynamics.stream = (uint32_t)(run->walker_count + index);
    dynamics.retry = 0;
    HX_TRY(hx_context_add_replica(run->context, run->state_ids[0], &dynamics, &companion->id, error));
    companion->stage = HX_COMPANION_STEPPING;
    return HX_OK;
}

hx_status hx_run_start_companion(hx_run *run, int32_t index, int32_t walker, hx_error *error) {
    hx_companion *companion = &run->companions.items[index];
    if (companion->stage != HX_COMPANION_STEPPING)
        HX_TRY(add(run, index, error));
    hx_replica_data data = run->saved.walkers[walker].data;
    data.step = companion->first_step = hx_run_step(run);
    HX_TRY(hx_context_write(run->context, companion->id, &data, error));
    return run->sampler->direct_companion(run, index, error);
}

void hx_run_stop_companion(hx_run *run, int32_t index, hx_companion_stage stage) {
    hx_companion *companion = &run->companions.items[index];
    if (companion->stage == HX_COMPANION_STEPPING)
        hx_context_remove_replica(run->context, companion->id);
    companion->stage = stage;
}

void hx_run_offer_companions(const hx_run *run, hx_run_work *work) {
    const hx_run_companions *companions = &run->companions;
    if (companions->count == 0 || companions->wait || work->kind != HX_WORK_STEPS)
        return;
    work->replicas = memcpy(companions->offered, work->replicas, work->replica_count * sizeof *work->replicas);
    for (const hx_companion *each = companions->items; each < companions->items + companions->count; each++)
        if (each->stage == HX_COMPANION_STEPPING)
            companions->offered[work->replica_count++] = each->id;
}

/* ---- In a checkpoint: for each, a record and then room for its snapshot ---- */

typedef struct {
    _Alignas(max_align_t) int32_t index;
    int64_t first_step;
    hx_replica_report report; /* restoring a replica may clear its fault */
} saved_companion;

int32_t hx_run_companions_to_save(const hx_run *run) {
    int32_t count = 0;
    for (int32_t i = 0; i < run->companions.count; i++)
        count += run->companions.items[i].stage != HX_COMPANION_IDLE;
    return count;
}

size_t hx_run_companions_bytes(const hx_run *run, int32_t count) {
    const size_t snapshot_bytes = hx_context_describe(run->context).snapshot_bytes;
    return count * (sizeof(saved_companion) + roundup(snapshot_bytes, _Alignof(saved_companion)));
}

hx_status hx_run_save_companions(hx_run *run, char *bytes, hx_error *error) {
    const size_t stride = hx_run_companions_bytes(run, 1);
    for (int32_t i = 0; i < run->companions.count; i++) {
        const hx_companion *companion = &run->companions.items[i];
        if (companion->stage == HX_COMPANION_IDLE)
            continue;
        saved_companion *record = (saved_companion *)bytes;
        bytes += stride;
        *record = (saved_companion){i, companion->first_step, {.fault = HX_BLOWN_UP}};
        if (companion->stage == HX_COMPANION_FAULTED)
            continue;
        HX_TRY(hx_context_save(run->context, companion->id, record + 1, error));
        HX_TRY(hx_context_report(run->context, &companion->id, 1, &record->report, error));
    }
    return HX_OK;
}

hx_status hx_run_restore_companions(hx_run *run, const char *bytes, int32_t count, hx_error *error) {
    const size_t stride = hx_run_companions_bytes(run, 1);
    for (const char *end = bytes + count * stride; bytes < end; bytes += stride) {
        saved_companion record;
        memcpy(&record, bytes, sizeof record);
        if (record.index < 0 || record.index >= run->companions.count)
            return hx_run_refuse_checkpoint(error);
        hx_companion *companion = &run->companions.items[record.index];
        companion->first_step = record.first_step;
        hx_run_stop_companion(run, record.index, HX_COMPANION_FAULTED);
        if (record.report.fault != HX_OK)
            continue;
        HX_TRY(add(run, record.index, error));
        HX_TRY(hx_context_restore(run->context, companion->id, bytes + sizeof record, error));
        HX_TRY(run->sampler->direct_companion(run, record.index, error));
    }
    return HX_OK;
}
