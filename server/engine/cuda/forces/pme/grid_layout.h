/* Sizes PME's grids and their tiles, and decides whether steps take the prolate split (kernels/pme/prolate.cuh). */
#ifndef HX_CUDA_FORCES_PME_GRID_LAYOUT_H
#define HX_CUDA_FORCES_PME_GRID_LAYOUT_H

#include "engine/cuda/codegen/layout.h"

#include <stdio.h>

void hx_layout_pme(hx_layout *layout);

/* Prints the constants of the System's own grid, or of the prolate one. */
void hx_pme_print(const hx_layout *layout, bool is_prolate, FILE *out);

#endif
