/* Dynamics: a single launch for resident Systems, and otherwise a graph for each sort period, with plain launches for
 * what is left over. Nothing here waits for the card. */
#ifndef HX_CUDA_INTEGRATORS_STEP_H
#define HX_CUDA_INTEGRATORS_STEP_H

#include "engine/cuda/context/batch.h"

hx_status hx_cuda_step(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t steps,
                       hx_step_probe *probes, hx_error *error);

typedef struct {
    int32_t steps;
    hx_step_probe *probes;
    bool profiled;
    const hx_local_kernels *local;  /* for the steps of a move of local MD */
    const hx_replica_id *scheduled; /* hx_cuda_queue_steps sets it to its replicas, if any of them has a schedule */
} hx_step_call;

hx_status hx_cuda_queue_steps(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count, hx_step_call call,
                              hx_error *error);

#endif
