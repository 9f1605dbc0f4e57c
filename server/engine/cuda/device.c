#include "engine/backend.h"

int hx_gpu_count(void) {
    return 0;
}

hx_status hx_cuda_open(int ordinal, const hx_device_options *options, hx_device **device, hx_error *error) {
    (void)options;
    (void)device;
    return hx_fail(error, HX_NO_DEVICE, "cuda:%d: this build has no CUDA engine", ordinal);
}
