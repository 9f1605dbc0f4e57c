/* Local MD on the card. */
#ifndef HX_CUDA_METHODS_LOCAL_MD_H
#define HX_CUDA_METHODS_LOCAL_MD_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_local_extension;
extern const hx_module_recipe hx_local_recipe;

hx_status hx_cuda_step_local(hx_context *base, const hx_replica_id *replicas, int32_t count, const hx_local_move *move,
                             int32_t *free_counts, hx_error *error);

#endif
