/* Flips of a ring: a Monte Carlo move that kernels/physics/flip.h describes. */
#ifndef HX_ENGINE_FLIP_H
#define HX_ENGINE_FLIP_H

#include "engine/engine.h"
#include "physics/flip_atoms.h"

/* Queued. One attempt for each replica. No constraint may join an atom that moves to one that is not in the flip. The
 * step count stays, and a refused flip leaves the replica as it was, to rounding. The draw is keyed by the step count
 * and by `number`: a replica's attempts at one step count must have different ones. `accepted` gets 1 or 0 for each
 * replica; 0 for one that had faulted. */
hx_status hx_context_flip(hx_context *context, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                          int32_t number, int32_t *accepted, hx_error *error);

#endif
