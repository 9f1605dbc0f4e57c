/* Sorts a batch's atoms into clusters (kernels/nonbonded/sort.cu). */
#ifndef HX_CUDA_CONTEXT_SORT_H
#define HX_CUDA_CONTEXT_SORT_H

#include "engine/cuda/context/batch.h"

/* In a System without a sort, it only moves the drift into the base positions. */
hx_status hx_batch_sort(const hx_batch *batch, hx_error *error);

#endif
