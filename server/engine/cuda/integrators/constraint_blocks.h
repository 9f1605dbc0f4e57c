/* Packs constraint networks into constraint blocks (kernels/integrate/constraint_block.cuh). */
#ifndef HX_CUDA_INTEGRATORS_CONSTRAINT_BLOCKS_H
#define HX_CUDA_INTEGRATORS_CONSTRAINT_BLOCKS_H

#include "engine/cuda/codegen/layout.h"

/* Marks the atoms that it takes in `grouped`. */
void hx_layout_constraint_blocks(hx_build *build, hx_layout *layout, bool *grouped);

#endif
