/* Steps of a System with a velocity force: the extension for HX_METHOD_VELOCITY_FORCES. See
 * kernels/integrate/verlet.cu. */
#ifndef HX_CUDA_INTEGRATORS_VERLET_H
#define HX_CUDA_INTEGRATORS_VERLET_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_verlet_extension;
extern const hx_module_recipe hx_verlet_recipe;

/* What each replica's memory needs after its end. */
size_t hx_verlet_scratch_bytes(const hx_layout *layout);

/* Queues steps within one sort period. They may be captured in a graph. If the batch has records, its last step is
 * probed. */
hx_status hx_verlet_queue(hx_batch batch, int32_t steps, hx_error *error);

#endif
