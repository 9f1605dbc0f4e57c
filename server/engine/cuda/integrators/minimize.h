/* Constraining and minimising. Each replica's minimiser decides on the card, so the host only queues evaluations. */
#ifndef HX_CUDA_INTEGRATORS_MINIMIZE_H
#define HX_CUDA_INTEGRATORS_MINIMIZE_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_constrain(hx_context *base, const hx_replica_id *replicas, int32_t count, hx_error *error);
hx_status hx_cuda_minimize_begin(hx_context *base, const hx_replica_id *replicas, int32_t count, double tolerance,
                                 int32_t max_evaluations, hx_error *error);
hx_status hx_cuda_minimize(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                           hx_minimize_progress *progress, hx_error *error);

#endif
