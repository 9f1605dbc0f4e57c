/* Puts a System on the card, and takes it off. */
#ifndef HX_CUDA_CONTEXT_LIFECYCLE_H
#define HX_CUDA_CONTEXT_LIFECYCLE_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_open_context(hx_device *device, const hx_system *system, const hx_context_options *options,
                               hx_context **result, hx_error *error);
void hx_cuda_close_context(hx_context *base);
hx_context_info hx_cuda_describe(const hx_context *base);

#endif
