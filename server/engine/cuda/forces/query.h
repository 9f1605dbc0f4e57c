/* Energies and forces of a replica's frame in any state. The replica enters that state and leaves it again; what an
 * evaluation writes is scratch, so its trajectory does not notice. */
#ifndef HX_CUDA_FORCES_QUERY_H
#define HX_CUDA_FORCES_QUERY_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_evaluate(hx_context *base, const hx_query *queries, int32_t count, hx_error *error);

/* A force's energy terms that exert no force. */
double hx_state_energy(const hx_state *state, int force, double volume);

#endif
