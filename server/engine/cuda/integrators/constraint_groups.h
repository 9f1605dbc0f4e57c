/* Constraint groups: the atoms that a thread of the integrator moves together (kernels/integrate/constraint_group.cuh).
 */
#ifndef HX_CUDA_INTEGRATORS_CONSTRAINT_GROUPS_H
#define HX_CUDA_INTEGRATORS_CONSTRAINT_GROUPS_H

#include "engine/cuda/codegen/layout.h"

void hx_layout_constraint_groups(hx_build *build, hx_layout *layout);

#endif
