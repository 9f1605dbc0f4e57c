/* Gives each pair of a CustomNonbondedForce, and each pair of an alchemical atom, to one of its atoms, the i-atom
 * (kernels/nonbonded/group_pairs.cuh).
 */
#ifndef HX_CUDA_FORCES_GROUP_PAIR_LAYOUT_H
#define HX_CUDA_FORCES_GROUP_PAIR_LAYOUT_H

#include "engine/cuda/codegen/layout.h"

void hx_layout_group_pairs(hx_build *build, hx_layout *layout);

#endif
