/* Cuts a call's replicas into batches, and spreads those over the workspaces. */
#ifndef HX_CUDA_CONTEXT_DISPATCH_H
#define HX_CUDA_CONTEXT_DISPATCH_H

#include "engine/cuda/context/batch.h"

typedef struct {
    hx_batch *batches;
    int32_t count;
} hx_batches;

typedef hx_status hx_batches_body(const hx_batches *batches, void *argument, hx_error *error);

/* Cuts the replicas into batches of one phase (`phases` may be NULL), spreads those over the workspaces, and lets
 * `body` queue their work. Later work on the context comes after all of it. A replica may be named more than once, each
 * time with another phase, only if `one_stream` is set. Replicas that need their first sort get it. */
hx_status hx_with_batches(hx_cuda_context *context, const hx_replica_id *replicas, const int64_t *phases, int32_t count,
                          bool one_stream, hx_batches_body *body, void *argument, hx_error *error);

#endif
