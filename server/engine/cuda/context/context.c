#include "engine/cuda/context/context.h"

#include "engine/cuda/driver/disposal.h"

#include <string.h>

hx_status hx_cuda_enter(hx_context *base, hx_cuda_context **context, hx_error *error) {
    *context = (hx_cuda_context *)base;
    HX_CUDA(hx_cu.cuCtxSetCurrent((*context)->device->primary));
    return HX_OK;
}

size_t hx_cuda_real_bytes(const hx_cuda_context *context) {
    return context->layout.precision == HX_PRECISION_MIXED ? sizeof(float) : sizeof(double);
}

hx_status hx_cuda_upload(hx_cuda_context *context, CUdeviceptr to, const void *header, size_t header_bytes,
                         const double *values, size_t count, hx_error *error) {
    const size_t bytes = header_bytes + count * hx_cuda_real_bytes(context);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, bytes, 0, &staging, error));
    if (header_bytes > 0)
        memcpy(staging->host, header, header_bytes);
    void *reals = (char *)staging->host + header_bytes;
    for (size_t i = 0; i < count; i++) {
        if (context->layout.precision == HX_PRECISION_MIXED)
            ((float *)reals)[i] = (float)values[i];
        else
            ((double *)reals)[i] = values[i];
    }
    HX_CUDA(hx_cu.cuMemcpyHtoDAsync(to, staging->host, bytes, context->queue.stream));
    return HX_OK;
}

hx_status hx_cuda_mark(hx_context *base, hx_mark *mark, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    return hx_queue_mark(&context->queue, mark, error);
}

hx_status hx_cuda_poll(hx_context *base, hx_mark mark, bool *reached, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_queue_advance(&context->queue, mark, false, error));
    *reached = context->queue.last_reached >= mark;
    if (*reached)
        hx_disposal_flush_if_idle();
    return HX_OK;
}

hx_status hx_cuda_wait(hx_context *base, hx_mark mark, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    return hx_queue_advance(&context->queue, mark, true, error);
}
