/* Which atoms of a molecule are alike, in every state. */
#ifndef HX_MODEL_MOTIONS_SYMMETRY_H
#define HX_MODEL_MOTIONS_SYMMETRY_H

#include "model/motions/bond_graph.h"

/* [atom_count], in scratch, and 0 but for `atoms`: equal for two atoms that have the same parameters and the same
 * surroundings in the graph. */
uint64_t *hx_symmetry_classes(hx_build *build, const hx_bond_graph *graph, hx_state *const *states, int32_t state_count,
                              const int32_t *atoms, int32_t count);

#endif
