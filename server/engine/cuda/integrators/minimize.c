#include "engine/cuda/integrators/minimize.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/sort.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/sites.h"

#include <stdlib.h>

typedef struct {
    double tolerance;
    int32_t max_evaluations; /* negative: no minimisation starts */
} start;

static hx_status constrain_batches(const hx_batches *all, void *argument, hx_error *error) {
    start *wanted = argument;
    for (int32_t b = 0; b < all->count; b++) {
        HX_LAUNCH(&all->batches[b], constrain, .blocks = 1,
                  .arguments = {&wanted->tolerance, &wanted->max_evaluations});
        HX_TRY(hx_batch_construct_sites(&all->batches[b], false, error));
    }
    return HX_OK;
}

hx_status hx_cuda_constrain(hx_context *base, const hx_replica_id *replicas, int32_t count, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    return hx_with_batches(context, replicas, NULL, count, false, constrain_batches, &(start){0, -1}, error);
}

hx_status hx_cuda_minimize_begin(hx_context *base, const hx_replica_id *replicas, int32_t count, double tolerance,
                                 int32_t max_evaluations, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    for (int32_t i = 0; i < count; i++)
        context->replicas[replicas[i]].evaluations = 0;
    return hx_with_batches(context, replicas, NULL, count, false, constrain_batches,
                           &(start){tolerance, hx_most(max_evaluations, 0)}, error);
}

/* Launches the two kernels that HX_GROUP_KERNELS makes. */
#define LAUNCH_ON_GROUPS(batch, kernel)                                                                                \
    do {                                                                                                               \
        const hx_layout *of = &(batch)->context->layout;                                                               \
        HX_LAUNCH(batch, kernel, .threads = of->shake_threads + of->water_threads + of->lone_threads);                 \
        HX_LAUNCH(batch, kernel##_constraint_blocks, .blocks = of->constraint_block_count);                            \
    } while (0)

static hx_status minimize_batches(const hx_batches *all, void *argument, hx_error *error) {
    const int32_t evaluations = *(const int32_t *)argument;
    for (int32_t done = 0; done < evaluations; done++) {
        for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
            const hx_layout *layout = &batch->context->layout;
            batch->launch.flags = HX_LAUNCH_WIDE_FORCES | HX_LAUNCH_MINIMIZING;
            if ((batch->phase + done) % HX_SORT_PERIOD == 0)
                HX_TRY(hx_batch_sort(batch, error));
            HX_TRY(hx_batch_forces(batch, layout->first_stepped_pack, error));
            LAUNCH_ON_GROUPS(batch, minimize_sum);
            HX_LAUNCH(batch, minimize_decide, .blocks = 1);
            LAUNCH_ON_GROUPS(batch, minimize_move);
            HX_TRY(hx_batch_construct_sites(batch, false, error));
        }
    }
    return HX_OK;
}

static void deliver_progress(const hx_staging_buffer *staging) {
    const hx_report_note *note = staging->note;
    const hx_report_record *records = staging->host;
    for (int32_t i = 0; i < note->count; i++)
        ((hx_minimize_progress *)note->results)[i] =
            (hx_minimize_progress){records[i].evaluations, records[i].minimized, records[i].rms_force};
}

hx_status hx_cuda_minimize(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                           hx_minimize_progress *progress, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    int64_t *phases = malloc((count + 1) * sizeof *phases);
    if (!phases)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a batch");
    for (int32_t i = 0; i < count; i++) {
        phases[i] = context->replicas[replicas[i]].evaluations % HX_SORT_PERIOD;
        context->replicas[replicas[i]].evaluations += evaluations;
    }
    const hx_status status =
        hx_with_batches(context, replicas, phases, count, false, minimize_batches, &evaluations, error);
    free(phases);
    if (status != HX_OK || !progress)
        return status;
    return hx_cuda_queue_reports(context, replicas, (hx_report_note){progress, count}, deliver_progress, error);
}
