#ifndef HX_SAMPLING_VELOCITIES_H
#define HX_SAMPLING_VELOCITIES_H

#include "model/state.h"

/* Fills velocities[atom_count][3] from the Maxwell distribution at the state's temperature; massless atoms get none.
 * `stream` and `retry` are as in hx_dynamics. Constrain the replica once they are written. */
void hx_draw_velocities(const hx_state *state, uint64_t seed, uint32_t stream, uint32_t retry, double *velocities);

#endif
