/* Chooses an engine by its name. Only this file knows which engines there are. */
#include "engine/backend.h"

#include <stdlib.h>
#include <string.h>

hx_status hx_device_open(const char *name, const hx_device_options *options, hx_device **device, hx_error *error) {
    if (strcmp(name, "auto") == 0) {
        int gpus = 0;
        HX_TRY(hx_gpu_count(&gpus, error));
        name = gpus > 0 ? "cuda" : "cpu";
    }
    if (strcmp(name, "cpu") == 0)
        return hx_cpu_open(options, device, error);
    if (strcmp(name, "cuda") == 0)
        return hx_cuda_open(0, options, device, error);
    const size_t prefix = strlen("cuda:");
    if (strncmp(name, "cuda:", prefix) == 0) {
        const size_t digits = strspn(name + prefix, "0123456789");
        if (digits >= 1 && digits <= 3 && name[prefix + digits] == '\0')
            return hx_cuda_open((int)strtol(name + prefix, NULL, 10), options, device, error);
    }
    return hx_fail(error, HX_NO_DEVICE, "unknown device '%.40s': use auto, cpu, cuda or cuda:N", name);
}
