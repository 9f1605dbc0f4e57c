/* The stand-in card: its settings, attributes and contexts. */
#include "simt.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct CUctx_st {
    CUdevice device;
};

static struct CUctx_st contexts[SIMT_MAX_DEVICES];
static _Thread_local CUcontext current;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static simt_settings settings;
static unsigned seed;

/* A setting is a list with commas, whose last entry serves the remaining cards too. */
static long card_setting(const char *name, int card, long otherwise) {
    const char *text = getenv(name);
    if (!text || !*text)
        return otherwise;
    for (const char *comma = NULL; card > 0 && (comma = strchr(text, ',')); card--)
        text = comma + 1;
    return strtol(text, NULL, 10);
}

static long setting(const char *name, long otherwise) {
    return card_setting(name, 0, otherwise);
}

__attribute__((constructor)) static void read_settings(void) {
    const long devices = setting("HREX_SIMT_DEVICES", 1);
    seed = (unsigned)setting("HREX_SIMT_SHUFFLE", 0);
    settings = (simt_settings){
        .devices = devices < SIMT_MAX_DEVICES ? (int)devices : SIMT_MAX_DEVICES,
        .memory_bytes = (size_t)setting("HREX_SIMT_MEGABYTES", 4096) << 20,
        .init_result = (CUresult)setting("HREX_SIMT_INIT_ERROR", devices > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE),
        .driver_version = (int)setting("HREX_SIMT_DRIVER", 13000),
        .has_pools = setting("HREX_SIMT_POOLS", true),
        .shuffled = seed != 0,
    };
    for (int card = 0; card < SIMT_MAX_DEVICES; card++)
        settings.cards[card] = (simt_card){
            .sm = (int)card_setting("HREX_SIMT_SM", card, 90),
            .taken_bytes = (size_t)card_setting("HREX_SIMT_TAKEN_MEGABYTES", card, 0) << 20,
            .context_result = (CUresult)card_setting("HREX_SIMT_CONTEXT_ERROR", card, CUDA_SUCCESS),
        };
}

const simt_settings *simt_configuration(void) {
    return &settings;
}

const simt_card *simt_current_card(void) {
    return &settings.cards[current ? current->device : 0];
}

static int shared_limit_of(const simt_card *card) {
    return (card->sm == 75 ? 64 : card->sm == 90 ? 227 : 99) * 1024;
}

int simt_shared_limit(void) {
    return shared_limit_of(simt_current_card());
}

bool simt_has_context(void) {
    return current != NULL;
}

int simt_lock(void) {
    return pthread_mutex_lock(&lock);
}

void simt_unlock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

unsigned simt_random(unsigned limit) {
    return settings.shuffled ? (unsigned)rand_r(&seed) % limit : 0;
}

void *simt_allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        simt_fault("the host is out of memory");
    return memory;
}

/* Not memset: a module's shared variables lie between the sanitizer's red zones. */
void simt_spoil(void *memory, size_t bytes) {
    const unsigned long long garbage = SIMT_GARBAGE;
    unsigned char *next = memory, *const end = next + bytes;
    for (; next < end && (uintptr_t)next % sizeof garbage != 0; next++)
        *next = (unsigned char)(garbage >> 8 * ((uintptr_t)next % sizeof garbage));
    for (; next + sizeof garbage <= end; next += sizeof garbage)
        memcpy(next, &garbage, sizeof garbage);
    for (; next < end; next++)
        *next = (unsigned char)(garbage >> 8 * ((uintptr_t)next % sizeof garbage));
}

CUresult cuInit(unsigned flags) {
    (void)flags;
    return settings.init_result;
}

CUresult cuDriverGetVersion(int *version) {
    *version = settings.driver_version;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    switch (result) {
#define NAME(name, value)                                                                                              \
    case name:                                                                                                         \
        *text = #name;                                                                                                 \
        return CUDA_SUCCESS;
        HX_CU_RESULTS(NAME)
    }
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = settings.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < settings.devices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
    snprintf(name, (size_t)capacity, "SIMT stand-in");
    return cuDeviceGet(&device, device);
}

/* The children of one process see the same cards, and tests that run side by side do not. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    *uuid = (CUuuid){0};
    snprintf(uuid->bytes, sizeof uuid->bytes, "simt%d/%d", (int)getppid(), device);
    return cuDeviceGet(&device, device);
}

static int attribute_value(CUdevice_attribute attribute, const simt_card *card) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
        return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
        return 48 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return shared_limit_of(card);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return 2;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
        return 4 << 20;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return card->sm / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return card->sm % 10;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        return settings.has_pools;
    }
    simt_fault("the stand-in lacks device attribute %d", (int)attribute);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    const CUresult found = cuDeviceGet(&device, device);
    if (found == CUDA_SUCCESS)
        *value = attribute_value(attribute, &settings.cards[device]);
    return found;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    *bytes = settings.memory_bytes;
    return cuDeviceGet(&device, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    SIMT_LOCKED;
    if (device < 0 || device >= settings.devices)
        return CUDA_ERROR_INVALID_DEVICE;
    if (settings.cards[device].context_result != CUDA_SUCCESS)
        return settings.cards[device].context_result;
    *context = &contexts[device];
    (*context)->device = device;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return cuDeviceGet(&device, device);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    if (!current)
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = current->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}
