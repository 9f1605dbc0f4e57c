/* The CPU engine's entries for local MD, water exchange, flips and batch evaluation. */
#ifndef HX_CPU_METHODS_METHODS_H
#define HX_CPU_METHODS_METHODS_H

#include "engine/backend.h"

hx_status hx_cpu_call_step_local(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                 const hx_local_move *move, int32_t *free_counts, hx_error *error);
hx_status hx_cpu_call_exchange_water(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                     const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                     hx_error *error);
hx_status hx_cpu_call_flip(hx_context *context, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                           int32_t number, int32_t *accepted, hx_error *error);

hx_status hx_cpu_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error);
int32_t hx_cpu_frames_at_once(const hx_context *context);

#endif
