/* Monte Carlo volume moves (kernels/integrate/barostat.cu). */
#ifndef HX_CUDA_INTEGRATORS_BAROSTAT_H
#define HX_CUDA_INTEGRATORS_BAROSTAT_H

#include "engine/cuda/context/batch.h"

/* Lists the molecules, which a move scales as rigid bodies. */
void hx_layout_molecules(hx_build *build, hx_layout *layout);

hx_status hx_batch_volume_move(const hx_batch *stepped, hx_error *error);

#endif
