/* Water exchange on the card: see kernels/methods/water_exchange.cu. */
#ifndef HX_CUDA_METHODS_WATER_EXCHANGE_H
#define HX_CUDA_METHODS_WATER_EXCHANGE_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_water_extension;

/* The module's source after the System's constants. `waters` is the System's hx_waters. */
void hx_water_print(const hx_layout *layout, const void *waters, FILE *out);

hx_status hx_cuda_exchange_water(hx_context *base, const hx_replica_id *replicas, int32_t count,
                                 const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                 hx_error *error);

#endif
