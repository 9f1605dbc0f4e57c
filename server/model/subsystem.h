/* Some whole molecules of a System, alone in vacuum. */
#ifndef HX_MODEL_SUBSYSTEM_H
#define HX_MODEL_SUBSYSTEM_H

#include "model/state.h"

/* `atoms` ascend, and no constraint or virtual site joins one of them to any other atom. The result numbers them from
 * 0, and has every interaction among them, with no box and no cutoff. It lacks what ties them to space, forces between
 * centroids, measures of whole groups, and a CustomCVForce that reads any of those or another atom. Rows that vary in
 * `system` still do. `system` must outlive it; free it with hx_system_free. */
hx_status hx_subsystem_make(const hx_system *system, const int32_t *atoms, int32_t count, hx_system **part,
                            hx_error *error);

/* The state of `part` that goes with one of the System that it was made from. */
hx_status hx_subsystem_state(const hx_system *part, const hx_state *state, hx_state **result, hx_error *error);

#endif
