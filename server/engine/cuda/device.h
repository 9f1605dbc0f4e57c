/* Finds and opens a GPU. */
#ifndef HX_CUDA_DEVICE_H
#define HX_CUDA_DEVICE_H

#include "engine/backend.h"

void hx_cuda_close_device(hx_device *base);
uint64_t hx_cuda_available_bytes(const hx_device *base);

#endif
