/* Virtual sites (kernels/forces/sites.cu). */
#ifndef HX_CUDA_FORCES_SITES_H
#define HX_CUDA_FORCES_SITES_H

#include "engine/cuda/context/batch.h"

void hx_layout_sites(hx_build *build, hx_layout *layout);

/* Follows every change of the positions. */
hx_status hx_batch_construct_sites(const hx_batch *batch, bool is_new_frame, hx_error *error);

#endif
