/* The energy of each replica in its list of states. */
#ifndef HX_CUDA_FORCES_ENERGY_MATRIX_H
#define HX_CUDA_FORCES_ENERGY_MATRIX_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_energy_rows(hx_context *base, const hx_energy_row *rows, int32_t count, hx_error *error);

#endif
