/* Flips of a ring on the card: see kernels/methods/flip.cu. */
#ifndef HX_CUDA_METHODS_FLIP_H
#define HX_CUDA_METHODS_FLIP_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_flip_extension;
extern const hx_module_recipe hx_flip_recipe;

hx_status hx_cuda_flip(hx_context *base, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                       int32_t number, int32_t *accepted, hx_error *error);

#endif
