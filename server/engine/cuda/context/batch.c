#include "engine/cuda/context/batch.h"

hx_batch hx_plain_batch(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count) {
    hx_batch batch = {.context = context,
                      .workspace = &context->workspaces[0],
                      .launch.topology = context->topology,
                      .size = hx_least(count, HX_MAX_BATCH_SIZE)};
    for (int32_t batch_index = 0; batch_index < batch.size; batch_index++)
        batch.launch.replicas[batch_index] = context->replicas[replicas[batch_index]].memory;
    return batch;
}

hx_status hx_batch_records(hx_batch *batch, size_t bytes, size_t note_bytes, hx_staging_buffer **staging,
                           hx_error *error) {
    HX_TRY(hx_queue_stage(&batch->context->queue, bytes * batch->size, note_bytes, staging, error));
    batch->launch.records = (*staging)->device;
    batch->launch.record_bytes = bytes;
    return HX_OK;
}

hx_status hx_batch_launch(const hx_batch *batch, const hx_kernel *kernel, hx_shape shape, hx_error *error) {
    if (shape.blocks == 0 && shape.threads == 0)
        return HX_OK;
    enum { STRIDE = 4, FEWEST_STRIDING_BLOCKS = 64 };
    int32_t blocks = shape.blocks > 0 ? shape.blocks : hx_divide_up(shape.threads, kernel->threads);
    if (kernel->strides)
        blocks = hx_least(blocks, hx_most(blocks / STRIDE, FEWEST_STRIDING_BLOCKS));
    void *arguments[] = {(void *)&batch->launch, shape.arguments[0], shape.arguments[1], shape.arguments[2]};
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {.gridDimX = blocks,
                                   .gridDimY = batch->size,
                                   .gridDimZ = hx_most(shape.depth, 1),
                                   .blockDimX = kernel->threads,
                                   .blockDimY = 1,
                                   .blockDimZ = 1,
                                   .hStream = shape.stream ? shape.stream : batch->workspace->stream,
                                   .attrs = &overlap,
                                   .numAttrs = shape.overlaps};
    return hx_cuda_check(hx_cu.cuLaunchKernelEx(&config, kernel->function, arguments, NULL), kernel->name, error);
}
