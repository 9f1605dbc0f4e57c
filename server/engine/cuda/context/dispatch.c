#include "engine/cuda/context/dispatch.h"

#include "engine/cuda/context/sort.h"
#include "engine/cuda/context/workspace.h"

#include <stdlib.h>

static hx_status sort_new_frames(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count,
                                 hx_error *error) {
    hx_replica_id unsorted[HX_MAX_BATCH_SIZE];
    int32_t batch_size = 0;
    for (int32_t i = 0; i < count; i++) {
        if (context->replicas[replicas[i]].needs_sort)
            unsorted[batch_size++] = replicas[i];
        context->replicas[replicas[i]].needs_sort = false;
        if (batch_size == hx_largest_batch(&context->layout) || (batch_size > 0 && i == count - 1)) {
            const hx_batch batch = hx_plain_batch(context, unsorted, batch_size);
            HX_TRY(hx_batch_sort(&batch, error));
            batch_size = 0;
        }
    }
    return HX_OK;
}

typedef struct {
    int64_t phase;
    CUdeviceptr memory;
    int32_t item;
} member;

/* Orders replicas by address within a phase, so that the same replicas in any order make the same batches and find the
 * same graphs. */
static int compare_members(const void *first, const void *second) {
    const member *a = first, *b = second;
    return a->phase != b->phase ? (a->phase > b->phase) - (a->phase < b->phase)
                                : (a->memory > b->memory) - (a->memory < b->memory);
}

/* Each run of one phase is cut into equal batches, as many as it takes to give every stream the same number. */
static int32_t cut_batches(hx_cuda_context *context, const member *members, int32_t count, int streams,
                           hx_batch *batches) {
    const int32_t largest = hx_least(context->shapes.batch_size, hx_largest_batch(&context->layout));
    const int32_t rounds = hx_divide_up(count, streams * largest);
    const int32_t batch_size = hx_divide_up(count, streams * rounds);
    int32_t made = 0;
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].phase == members[first].phase)
            end++;
        for (int32_t left = hx_divide_up(end - first, batch_size); left > 0; left--, made++) {
            const int32_t size = hx_divide_up(end - first, left);
            if (batches) {
                batches[made] = (hx_batch){.context = context,
                                           .workspace = &context->workspaces[made % streams],
                                           .size = size,
                                           .phase = members[first].phase};
                for (int32_t batch_index = 0; batch_index < size; batch_index++)
                    batches[made].items[batch_index] = members[first + batch_index].item;
            }
            first += size;
        }
    }
    return made;
}

/* Work that failed halfway has not joined its branches, and the replicas that they use may be freed next. */
static void await_branches(const hx_workspace *workspace) {
    for (int branch = 0; branch < HX_BRANCHES; branch++)
        if (workspace->branches[branch])
            hx_cu.cuStreamSynchronize(workspace->branches[branch]);
}

static hx_status run_batches(const hx_batches *all, const hx_replica_id *replicas, int streams, hx_batches_body *body,
                             void *argument, hx_error *error) {
    hx_cuda_context *context = all->batches[0].context;
    hx_workspace *own = &context->workspaces[0];
    for (int32_t b = 0; b < all->count; b++)
        HX_TRY(hx_workspace_reserve(context, all->batches[b].workspace, all->batches[b].size, error));
    for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        batch->launch = batch->workspace->launch;
        for (int32_t batch_index = 0; batch_index < batch->size; batch_index++)
            batch->launch.replicas[batch_index] = context->replicas[replicas[batch->items[batch_index]]].memory;
    }
    if (streams > 1)
        HX_CUDA(hx_cu.cuEventRecord(own->done, own->stream));
    for (int w = 1; w < streams; w++)
        HX_CUDA(hx_cu.cuStreamWaitEvent(context->workspaces[w].stream, own->done, 0));
    const hx_status status = body(all, argument, error);
    for (int w = 0; w < streams && status != HX_OK; w++)
        await_branches(&context->workspaces[w]);
    for (int w = 1; w < streams && status != HX_DEVICE_FAILED; w++) {
        HX_CUDA(hx_cu.cuEventRecord(context->workspaces[w].done, context->workspaces[w].stream));
        HX_CUDA(hx_cu.cuStreamWaitEvent(own->stream, context->workspaces[w].done, 0));
    }
    return status;
}

hx_status hx_with_batches(hx_cuda_context *context, const hx_replica_id *replicas, const int64_t *phases, int32_t count,
                          bool one_stream, hx_batches_body *body, void *argument, hx_error *error) {
    if (count == 0)
        return HX_OK;
    HX_TRY(sort_new_frames(context, replicas, count, error));
    member *members = malloc(count * sizeof *members);
    if (!members)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a batch");
    for (int32_t i = 0; i < count; i++)
        members[i] = (member){phases ? phases[i] : 0, context->replicas[replicas[i]].memory, i};
    qsort(members, count, sizeof *members, compare_members);

    /* Listed replicas are so small that one launch already runs them side by side. */
    const int wanted = one_stream ? 1 : context->layout.listed ? hx_divide_up(count, HX_MAX_BATCH_SIZE) : count;
    const int streams = hx_least(wanted, context->shapes.streams);
    hx_batches all = {.count = cut_batches(context, members, count, streams, NULL)};
    all.batches = malloc(hx_most(all.count, 1) * sizeof *all.batches);
    if (all.batches)
        cut_batches(context, members, count, streams, all.batches);
    free(members);
    if (!all.batches)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a batch");
    const hx_status status = run_batches(&all, replicas, hx_least(streams, all.count), body, argument, error);
    free(all.batches);
    return status;
}
