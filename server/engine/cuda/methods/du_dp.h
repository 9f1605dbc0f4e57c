/* The extension that finds du/dp (kernels/methods/du_dp.cu). */
#ifndef HX_CUDA_METHODS_DU_DP_H
#define HX_CUDA_METHODS_DU_DP_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_du_dp_extension;

/* Opens the extension and queues its tables on the context's stream, unless that is done. */
hx_status hx_du_dp_upload(hx_cuda_context *context, hx_error *error);

/* After that, queues the derivatives of each replica's pair. The replicas hold those pairs' frames, and are in their
 * states.
 */
hx_status hx_du_dp_queue(const hx_batch *batch, const hx_frames_call *call, const int32_t *pairs, hx_error *error);

#endif
