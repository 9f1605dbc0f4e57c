/* Batch evaluation, in rounds. A round writes frames into scratch replicas, a launch's worth at a time, and then treats
 * those as any others. Energies come from the energy matrix, so that a frame's states share its common part; with
 * derivatives, each pair has a replica of its own. */
#ifndef HX_CUDA_METHODS_FRAMES_H
#define HX_CUDA_METHODS_FRAMES_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_evaluate_frames(hx_context *base, const hx_frames_call *call, hx_error *error);
int32_t hx_cuda_frames_at_once(const hx_context *base);
void hx_cuda_release_frames(hx_context *base);

#endif
