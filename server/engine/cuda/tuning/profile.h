/* Where a step's time goes. The steps run as ever, but on one stream and with a stamp after each phase. */
#ifndef HX_CUDA_TUNING_PROFILE_H
#define HX_CUDA_TUNING_PROFILE_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_profile(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t steps,
                          hx_profile *profile, hx_error *error);

#endif
