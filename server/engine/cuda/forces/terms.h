/* Forces with a fixed list of atoms for each term (kernels/forces/terms.cu). NonbondedForce's exceptions and the terms
 * of other kinds run in the same launch. */
#ifndef HX_CUDA_FORCES_TERMS_H
#define HX_CUDA_FORCES_TERMS_H

#include "engine/cuda/forces/force.h"

hx_status hx_sum_terms(const hx_force_call *call, hx_error *error);

#endif
