/* cuFFT's transforms, for grids that the fused kernels cannot take. They go one grid at a time, since cuFFT does not
 * promise that the members of a batch leave each other's bits alone. */
#ifndef HX_CUDA_FORCES_PME_MESH_CUFFT_H
#define HX_CUDA_FORCES_PME_MESH_CUFFT_H

#include "engine/cuda/forces/pme/mesh_layout.h"

typedef struct hx_mesh_cufft hx_mesh_cufft;

/* `work_bytes` is what a grid's scratch needs from the shape's `work_at` on. Close it even after a failure. */
hx_status hx_mesh_cufft_open(const hx_mesh_layout *layout, hx_mesh_cufft **opened, size_t *work_bytes, hx_error *error);
void hx_mesh_cufft_close(hx_mesh_cufft *cufft);

/* From the reals in one grid's scratch to its spectrum, and from that to its potential. */
hx_status hx_mesh_cufft_forward(hx_mesh_cufft *cufft, CUdeviceptr scratch, CUstream stream, hx_error *error);
hx_status hx_mesh_cufft_back(hx_mesh_cufft *cufft, CUdeviceptr scratch, CUdeviceptr potential, CUstream stream,
                             hx_error *error);

#endif
