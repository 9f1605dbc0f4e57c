#include "engine/cuda/driver/memory.h"

static bool has_pool(void) {
    hx_error ignored;
    int supported = 0;
    return hx_current_attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &supported, &ignored) == HX_OK && supported;
}

/* The thread's own stream carries no kernels, so waiting for it waits for other work only on a card so full that the
 * driver has to reuse memory whose freeing is still queued. */
hx_status hx_memory_allocate(CUdeviceptr *memory, size_t bytes, hx_error *error) {
    CUdeviceptr allocated = 0;
    if (has_pool()) {
        HX_CUDA(hx_cu.cuMemAllocAsync(&allocated, bytes, CU_STREAM_PER_THREAD));
        HX_CUDA(hx_cu.cuStreamSynchronize(CU_STREAM_PER_THREAD));
    } else {
        HX_CUDA(hx_cu.cuMemAlloc(&allocated, bytes));
    }
    *memory = allocated;
    return HX_OK;
}

CUresult hx_memory_free(CUdeviceptr *memory, CUstream stream) {
    const CUdeviceptr freed = *memory;
    *memory = 0;
    if (!freed)
        return CUDA_SUCCESS;
    if (!has_pool())
        return hx_cu.cuMemFree(freed);
    if (stream && hx_cu.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
        return hx_cu.cuMemFreeAsync(freed, stream);
    const CUresult result = hx_cu.cuMemFreeAsync(freed, CU_STREAM_PER_THREAD);
    /* The pool gives its unused memory back to the card, and so to other programs, only when the host waits. */
    return result == CUDA_SUCCESS ? hx_cu.cuStreamSynchronize(CU_STREAM_PER_THREAD) : result;
}

uint64_t hx_memory_available(void) {
    size_t unused = 0, total = 0;
    uint64_t pooled = 0;
    CUdevice device;
    CUmemoryPool pool;
    if (hx_cu.cuMemGetInfo(&unused, &total) != CUDA_SUCCESS)
        return 0;
    if (has_pool() && hx_cu.cuCtxGetDevice(&device) == CUDA_SUCCESS &&
        hx_cu.cuDeviceGetMemPool(&pool, device) == CUDA_SUCCESS)
        hx_cu.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &pooled);
    return unused + pooled;
}
