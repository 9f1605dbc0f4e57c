#include "engine/cuda/device.h"

#include "engine/cuda/context/context.h"
#include "engine/cuda/driver/disposal.h"
#include "engine/cuda/driver/memory.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_SM = 75 };

/* Dependent launches need Hopper, and graphs can hold them only from CUDA 12.3 on. */
enum { OLDEST_SM_THAT_OVERLAPS = 90, OLDEST_DRIVER_THAT_OVERLAPS = 12030 };

void hx_cuda_close_device(hx_device *base) {
    hx_cuda_device *device = (hx_cuda_device *)base;
    if (device->primary) {
        hx_cu.cuCtxSetCurrent(device->primary);
        hx_disposal_flush();
        hx_cu.cuCtxSetCurrent(NULL);
        hx_cu.cuDevicePrimaryCtxRelease(device->handle);
    }
    free(device->cache_directory);
    free(device);
}

uint64_t hx_cuda_available_bytes(const hx_device *base) {
    const hx_cuda_device *device = (const hx_cuda_device *)base;
    return hx_cu.cuCtxSetCurrent(device->primary) == CUDA_SUCCESS ? hx_memory_available() : 0;
}

hx_status hx_gpu_count(int *count, hx_error *error) {
    bool is_absent = false;
    *count = 0;
    if (hx_driver_find(&is_absent, error) != HX_OK)
        return is_absent ? HX_OK : error->status;
    HX_CUDA(hx_cu.cuDeviceGetCount(count));
    return HX_OK;
}

bool hx_gpu_uuid(int ordinal, char text[HX_GPU_UUID_BYTES]) {
    CUdevice handle;
    CUuuid uuid;
    if (hx_cu.cuDeviceGet(&handle, ordinal) != CUDA_SUCCESS || hx_cu.cuDeviceGetUuid(&uuid, handle) != CUDA_SUCCESS)
        return false;
    sodium_bin2hex(text, HX_GPU_UUID_BYTES, (const unsigned char *)uuid.bytes, sizeof uuid.bytes);
    return true;
}

static hx_status retain_context(hx_cuda_device *device, hx_error *error) {
    const char *model = device->base.info.model;
    CUcontext primary = NULL;
    const CUresult result = hx_cu.cuDevicePrimaryCtxRetain(&primary, device->handle);
    if (result == CUDA_ERROR_DEVICE_UNAVAILABLE)
        return hx_fail(error, HX_NO_DEVICE,
                       "the %s is busy or unavailable, as when another program holds it in exclusive mode (error %d)",
                       model, (int)result);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return hx_fail(error, HX_NO_DEVICE, "other programs have filled the memory of the %s", model);
    if (hx_cuda_check(result, "cuDevicePrimaryCtxRetain", error) != HX_OK) {
        error->status = HX_NO_DEVICE;
        return hx_error_prefix(error, "the %s does not start", model);
    }
    device->primary = primary;
    return HX_OK;
}

static hx_status attach(hx_cuda_device *device, int ordinal, hx_error *error) {
    hx_device_info *info = &device->base.info;
    int count = 0, major = 0, minor = 0;
    size_t bytes = 0;
    HX_TRY(hx_driver_load(error));
    HX_CUDA(hx_cu.cuDeviceGetCount(&count));
    if (ordinal >= count)
        return hx_fail(error, HX_NO_DEVICE, "this host has %d GPU%s", count, count == 1 ? "" : "s");
    HX_CUDA(hx_cu.cuDeviceGet(&device->handle, ordinal));
    HX_CUDA(hx_cu.cuDeviceGetName(info->model, sizeof info->model, device->handle));
    HX_CUDA(hx_cu.cuDeviceTotalMem(&bytes, device->handle));
    HX_CUDA(hx_cu.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device->handle));
    HX_CUDA(hx_cu.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device->handle));
    info->memory_bytes = bytes;
    device->sm = 10 * major + minor;
    if (device->sm < OLDEST_SM)
        return hx_fail(error, HX_NO_DEVICE, "the %s has compute capability %d.%d, and hrexd needs 7.5", info->model,
                       major, minor);
    device->graphs_can_overlap =
        device->sm >= OLDEST_SM_THAT_OVERLAPS && hx_driver_version() >= OLDEST_DRIVER_THAT_OVERLAPS;
    HX_TRY(hx_nvrtc_check_architecture(device->sm, error));
    return retain_context(device, error);
}

hx_status hx_cuda_open(int ordinal, const hx_device_options *options, hx_device **opened, hx_error *error) {
    hx_cuda_device *device = calloc(1, sizeof *device);
    if (!device || (options->cache_directory && !(device->cache_directory = strdup(options->cache_directory)))) {
        free(device);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a device");
    }
    device->base = (hx_device){&hx_cuda_backend, {.default_precision = HX_PRECISION_MIXED}};
    snprintf(device->base.info.name, sizeof device->base.info.name, "cuda:%d", ordinal);
    if (attach(device, ordinal, error) != HX_OK) {
        hx_cuda_close_device(&device->base);
        return hx_error_prefix(error, "cuda:%d", ordinal);
    }
    *opened = &device->base;
    return HX_OK;
}
