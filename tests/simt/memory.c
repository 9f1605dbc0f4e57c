/* Device and pinned memory, and copies. Both are the host's heap, so that AddressSanitizer watches kernels too. */
#include "simt.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct allocation {
    struct allocation *next;
    char *begin;
    size_t bytes;
    bool pinned;
} allocation;

static allocation *allocations;
static size_t device_bytes;

static char *address_of(CUdeviceptr pointer) {
    return (char *)(uintptr_t)pointer; /* NOLINT(performance-no-int-to-ptr) */
}

static const allocation *holder(const void *begin, size_t bytes) {
    SIMT_LOCKED;
    for (const allocation *each = allocations; each; each = each->next) {
        const size_t offset = (uintptr_t)begin - (uintptr_t)each->begin;
        if (offset <= each->bytes && bytes <= each->bytes - offset)
            return each;
    }
    return NULL;
}

static size_t free_bytes(void) {
    const char *marker = getenv("HREX_SIMT_TAKEN_WHILE");
    const size_t taken = !marker || access(marker, F_OK) == 0 ? simt_current_card()->taken_bytes : 0;
    const size_t total = simt_configuration()->memory_bytes, used = device_bytes + taken;
    return total > used ? total - used : 0;
}

static CUresult acquire(void **memory, size_t bytes, bool pinned) {
    SIMT_LOCKED;
    const CUresult allowed = simt_check_thread();
    if (allowed != CUDA_SUCCESS || bytes == 0)
        return allowed != CUDA_SUCCESS ? allowed : CUDA_ERROR_INVALID_VALUE;
    if ((!pinned && bytes > free_bytes()) || posix_memalign(memory, 256, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    simt_spoil(*memory, bytes);
    allocation *added = simt_allocate(sizeof *added);
    *added = (allocation){.next = allocations, .begin = *memory, .bytes = bytes, .pinned = pinned};
    allocations = added;
    device_bytes += pinned ? 0 : bytes;
    return CUDA_SUCCESS;
}

static void forget(const void *memory, bool pinned) {
    for (allocation **link = &allocations; *link; link = &(*link)->next) {
        allocation *each = *link;
        if (each->begin == memory && each->pinned == pinned) {
            *link = each->next;
            device_bytes -= pinned ? 0 : each->bytes;
            simt_spoil(each->begin, each->bytes);
            free(each->begin);
            free(each);
            return;
        }
    }
    simt_fault("%p is freed but was not allocated", memory);
}

static CUresult release(const void *memory, bool pinned) {
    SIMT_LOCKED;
    const CUresult waited = cuCtxSynchronize();
    if (waited == CUDA_SUCCESS && memory)
        forget(memory, pinned);
    return waited;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
    SIMT_LOCKED;
    *total = simt_configuration()->memory_bytes;
    *available = free_bytes();
    return simt_has_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t bytes) {
    void *memory = NULL;
    const CUresult result = acquire(&memory, bytes, false);
    *pointer = (uintptr_t)memory;
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
    return release(address_of(pointer), false);
}

/* ---- The pool, which keeps nothing that has been freed ---- */

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUstream stream) {
    (void)stream;
    return simt_configuration()->has_pools ? cuMemAlloc_v2(pointer, bytes) : CUDA_ERROR_NOT_SUPPORTED;
}

static void run_free(void *data) {
    forget(address_of(*(CUdeviceptr *)data), false);
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
    if (!simt_configuration()->has_pools)
        return CUDA_ERROR_NOT_SUPPORTED;
    CUdeviceptr *freed = simt_allocate(sizeof *freed);
    *freed = pointer;
    return simt_enqueue_release(stream, run_free, freed);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    *pool = NULL;
    return cuDeviceGet(&device, device);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    SIMT_LOCKED;
    (void)pool;
    *(uint64_t *)value = device_bytes;
    return attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* ---- Pinned memory ---- */

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    (void)flags;
    return acquire(pointer, bytes, true);
}

CUresult cuMemFreeHost(void *pointer) {
    return release(pointer, true);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *mapped, void *pointer, unsigned flags) {
    const allocation *found = holder(pointer, 1);
    *mapped = (uintptr_t)pointer;
    return found && found->pinned && flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* ---- Copies and fills ---- */

typedef struct {
    void *to;
    const void *from;
    size_t bytes;
    char staged[];
} copy;

static void run_copy(void *data) {
    const copy *job = data;
    memcpy(job->to, job->from, job->bytes);
}

static CUresult enqueue_copy(void *to, const void *from, size_t bytes, bool staged, CUstream stream) {
    copy *job = simt_allocate(sizeof *job + (staged ? bytes : 0));
    *job = (copy){.to = to, .from = staged ? memcpy(job->staged, from, bytes) : from, .bytes = bytes};
    return simt_enqueue(stream, run_copy, job);
}

/* As on a card, pageable memory is read or written before the call returns, and pinned memory in stream order. */
static bool is_immediate(const void *host, size_t bytes, CUstream stream) {
    return !holder(host, bytes) && !simt_is_capturing(stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    if (bytes == 0 || !holder(address_of(to), bytes))
        return bytes == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    return enqueue_copy(address_of(to), from, bytes, is_immediate(from, bytes, stream), stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    if (bytes == 0 || !holder(address_of(from), bytes))
        return bytes == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    const CUresult result = enqueue_copy(to, address_of(from), bytes, false, stream);
    return result == CUDA_SUCCESS && is_immediate(to, bytes, stream) ? cuStreamSynchronize(stream) : result;
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    if (bytes == 0 || !holder(address_of(to), bytes) || !holder(address_of(from), bytes))
        return bytes == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    return enqueue_copy(address_of(to), address_of(from), bytes, false, stream);
}

typedef struct {
    char *to;
    unsigned value;
    size_t width, count;
} fill;

static void run_fill(void *data) {
    const fill *job = data;
    if (job->width == 1 || job->value == 0) {
        memset(job->to, (int)job->value, job->width * job->count);
        return;
    }
    for (size_t i = 0; i < job->count; i++)
        memcpy(job->to + i * sizeof job->value, &job->value, sizeof job->value);
}

static CUresult enqueue_fill(CUdeviceptr to, unsigned value, size_t width, size_t count, CUstream stream) {
    if (count == 0 || to % width != 0 || !holder(address_of(to), width * count))
        return count == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    fill *job = simt_allocate(sizeof *job);
    *job = (fill){.to = address_of(to), .value = value, .width = width, .count = count};
    return simt_enqueue(stream, run_fill, job);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return enqueue_fill(to, value, sizeof value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return enqueue_fill(to, value, sizeof value, count, stream);
}
