#include "engine/cuda/tuning/profile.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/forces/nonbonded.h"
#include "engine/cuda/integrators/step.h"

_Static_assert((int)HX_PHASES < (int)HX_PHASE_CLOCKS, "a clock for each phase, and one for the stamps themselves");

typedef struct {
    hx_profile *profile; /* NULL: the counts only start afresh */
    int32_t count, steps;
    int32_t batch_size;
    bool is_first;
} profile_note;

static void deliver_profile(const hx_staging_buffer *staging) {
    const profile_note *note = staging->note;
    const hx_profile_record *records = staging->host;
    const hx_phase_clocks *clocks = &records[0].clocks;
    const double replica_steps = (double)note->count * note->steps;
    const double stamp =
        clocks->stamps[HX_PHASES] > 0 ? (double)clocks->nanoseconds[HX_PHASES] / (double)clocks->stamps[HX_PHASES] : 0;
    if (note->is_first)
        *note->profile = (hx_profile){0};
    for (int phase = 0; phase < HX_PHASES; phase++)
        note->profile->microseconds[phase] +=
            fmax(0, (double)clocks->nanoseconds[phase] - stamp * (double)clocks->stamps[phase]) / 1000 / replica_steps;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++) {
        note->profile->pairs_evaluated += records[batch_index].pairs_evaluated / note->count;
        note->profile->pairs_inside += records[batch_index].pairs_inside / note->count;
        note->profile->list_builds += records[batch_index].list_builds / replica_steps;
    }
}

static hx_status take_counts(const hx_batches *all, void *argument, hx_error *error) {
    for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        hx_staging_buffer *staging = NULL;
        HX_TRY(hx_batch_records(batch, sizeof(hx_profile_record), sizeof(profile_note), &staging, error));
        profile_note *note = staging->note;
        *note = *(const profile_note *)argument;
        note->batch_size = batch->size;
        note->is_first = batch == all->batches;
        if (note->profile) {
            batch->launch.flags = batch->context->layout.prolate ? HX_LAUNCH_PROLATE : 0;
            HX_TRY(hx_batch_count_pairs(batch, error));
            staging->deliver = deliver_profile;
        }
        HX_LAUNCH(batch, write_profile, .blocks = 1);
    }
    return HX_OK;
}

hx_status hx_cuda_profile(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t steps,
                          hx_profile *profile, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_with_batches(context, replicas, NULL, count, true, take_counts, &(profile_note){0}, error));
    HX_TRY(hx_cuda_queue_steps(context, replicas, count, (hx_step_call){.steps = steps, .profiled = true}, error));
    return hx_with_batches(context, replicas, NULL, count, true, take_counts,
                           &(profile_note){.profile = profile, .count = count, .steps = steps}, error);
}
