/* Nonequilibrium switching on the card: see kernels/methods/switching.cu. */
#ifndef HX_CUDA_METHODS_SWITCHING_H
#define HX_CUDA_METHODS_SWITCHING_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_switching_extension;
extern const hx_module_recipe hx_switching_recipe;

hx_status hx_cuda_set_schedule(hx_context *base, hx_replica_id id, const hx_schedule *schedule, hx_error *error);
hx_status hx_cuda_read_work(hx_context *base, const hx_replica_id *replicas, int32_t count, double *work,
                            hx_error *error);

/* Steps count from where the replicas stand, and `replicas` is the list that the batch was cut from. Gives the first
 * step from `first` on that any of the batch begins with a move, or `end` if none before that does. */
int32_t hx_batch_next_switch_move(const hx_batch *batch, const hx_replica_id *replicas, int32_t first, int32_t end);

/* The launches of the moves that are due at the batch's step_offset. They may be captured in a graph. */
hx_status hx_batch_switch_move(const hx_batch *batch, hx_error *error);

/* Brings the host's note of a replica's state up to its step count. The replica has a schedule. */
void hx_cuda_follow_schedule(hx_cuda_replica *replica);

#endif
