/* The states and replicas of a context. Each has an allocation of its own, and an id is its index in a table. */
#ifndef HX_CUDA_CONTEXT_MEMBERS_H
#define HX_CUDA_CONTEXT_MEMBERS_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_add_state(hx_context *base, const hx_state *state, hx_state_id *id, hx_error *error);
void hx_cuda_remove_state(hx_context *base, hx_state_id id);
hx_status hx_cuda_add_replica(hx_context *base, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                              hx_error *error);
void hx_cuda_remove_replica(hx_context *base, hx_replica_id id);
hx_status hx_cuda_set_dynamics(hx_context *base, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error);
hx_status hx_cuda_assign(hx_context *base, const hx_replica_id *replicas, const hx_state_id *states, int32_t count,
                         hx_error *error);

size_t hx_cuda_state_bytes(const hx_cuda_context *context);

/* Frees its schedule, if it has one, in the order of a stream as hx_memory_free does. */
void hx_cuda_drop_schedule(hx_cuda_replica *replica, CUstream stream);

/* With any shadows. */
size_t hx_cuda_replica_bytes(const hx_cuda_context *context);

#endif
