/* A workspace's streams and scratch memory. */
#ifndef HX_CUDA_CONTEXT_WORKSPACE_H
#define HX_CUDA_CONTEXT_WORKSPACE_H

#include "engine/cuda/context/context.h"

hx_status hx_workspace_open(hx_cuda_context *context, hx_workspace *workspace, hx_error *error);

void hx_workspace_close(hx_workspace *workspace);

size_t hx_workspace_replica_bytes(const hx_cuda_context *context);

/* Frees its scratch memory, after the work that is queued on it. */
hx_status hx_workspace_release(hx_workspace *workspace, hx_error *error);

/* Makes room for so many replicas. */
hx_status hx_workspace_reserve(hx_cuda_context *context, hx_workspace *workspace, int32_t batch_size, hx_error *error);

#endif
