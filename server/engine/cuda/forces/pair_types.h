/* Turns the hot kernel's CustomNonbondedForce into a table of Lennard-Jones coefficients by atom type, if it is one.
 * The kernel then runs less than half of the instructions that the printed formula would take. */
#ifndef HX_CUDA_FORCES_PAIR_TYPES_H
#define HX_CUDA_FORCES_PAIR_TYPES_H

#include "engine/cuda/codegen/layout.h"

void hx_layout_pair_types(hx_build *build, hx_layout *layout);

#endif
