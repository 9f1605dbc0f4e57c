#include "engine/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

hx_cuda_functions hx_cu;

typedef struct {
    const char *name;
    void *member;
} symbol;

typedef struct {
    const char *title;
    const char *file;         /* as CUDA 13 names it */
    const char *cuda_12_file; /* NULL for the driver */
    const symbol *symbols;    /* ends with a null name */
    bool loaded;
} library;

#define SYMBOL(name, suffix, parameters) {#name #suffix, (void *)&hx_cu.name},
static const symbol driver_symbols[] = {HX_CU_FUNCTIONS(SYMBOL){NULL, NULL}};
static const symbol nvrtc_symbols[] = {HX_NVRTC_FUNCTIONS(SYMBOL){NULL, NULL}};
static const symbol cufft_symbols[] = {HX_CUFFT_FUNCTIONS(SYMBOL){NULL, NULL}};

static library driver = {"NVIDIA's driver", "libcuda.so.1", NULL, driver_symbols, false};
static library nvrtc = {"CUDA's compiler NVRTC", "libnvrtc.so.13", "libnvrtc.so.12", nvrtc_symbols, false};
static library cufft = {"CUDA's cuFFT", "libcufft.so.12", "libcufft.so.11", cufft_symbols, false};
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

static bool driver_predates_cuda_13(void) {
    int version = 0;
    return driver.loaded && hx_cu.cuDriverGetVersion(&version) == CUDA_SUCCESS && version < 13000;
}

/* NVIDIA's installers do not always put the toolkit on the loader's path. */
static void *open_toolkit_file(const char *file) {
    char path[64];
    snprintf(path, sizeof path, "/usr/local/cuda/lib64/%s", file);
    void *handle = dlopen(file, RTLD_NOW);
    return handle ? handle : dlopen(path, RTLD_NOW);
}

static void *open_library(const library *wanted, hx_error *error) {
    if (!wanted->cuda_12_file) {
        void *handle = dlopen(wanted->file, RTLD_NOW);
        if (!handle)
            hx_fail(error, HX_NO_DEVICE, "%s is not installed (%s)", wanted->title, dlerror());
        return handle;
    }
    const bool old_driver = driver_predates_cuda_13();
    void *handle = old_driver ? NULL : open_toolkit_file(wanted->file);
    if (!handle)
        handle = open_toolkit_file(wanted->cuda_12_file);
    if (!handle)
        hx_fail(error, HX_NO_DEVICE, "%s is missing: install %s%s%s, or add its folder to LD_LIBRARY_PATH",
                wanted->title, wanted->cuda_12_file, old_driver ? "" : " or ", old_driver ? "" : wanted->file);
    return handle;
}

static hx_status bind_library(library *wanted, hx_error *error) {
    void *handle = open_library(wanted, error);
    if (!handle)
        return HX_NO_DEVICE;
    for (const symbol *each = wanted->symbols; each->name; each++) {
        void *address = dlsym(handle, each->name);
        if (!address)
            return hx_fail(error, HX_NO_DEVICE, "%s lacks %s: hrexd needs CUDA 12 or later", wanted->title, each->name);
        memcpy(each->member, (const void *)&address, sizeof address);
    }
    wanted->loaded = true;
    return HX_OK;
}

static hx_status load(library *wanted, hx_error *error) {
    pthread_mutex_lock(&loading);
    const hx_status status = wanted->loaded ? HX_OK : bind_library(wanted, error);
    pthread_mutex_unlock(&loading);
    return status;
}

static const char *describe(CUresult result) {
    const char *text = NULL;
    return hx_cu.cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : "unknown error";
}

hx_status hx_driver_load(hx_error *error) {
    HX_TRY(load(&driver, error));
    const CUresult result = hx_cu.cuInit(0);
    if (result != CUDA_SUCCESS)
        return hx_fail(error, HX_NO_DEVICE, "CUDA does not start: %s (error %d)", describe(result), (int)result);
    return HX_OK;
}

hx_status hx_nvrtc_load(hx_error *error) {
    return load(&nvrtc, error);
}

hx_status hx_cufft_load(hx_error *error) {
    return load(&cufft, error);
}

static hx_status classify(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return HX_OUT_OF_MEMORY;
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_RPC_FAILURE:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
        return HX_DEVICE_FAILED;
    default:
        return HX_INTERNAL;
    }
}

/* Users need the function's name, and not the rest of the call's source text. */
static hx_status fail_call(hx_error *error, hx_status status, const char *what, const char *cause, int code) {
    static const char table[] = "hx_cu.";
    if (strncmp(what, table, strlen(table)) == 0)
        what += strlen(table);
    return hx_fail(error, status, "%.*s failed: %s (error %d)", (int)strcspn(what, "("), what, cause, code);
}

hx_status hx_cuda_check(CUresult result, const char *what, hx_error *error) {
    return result == CUDA_SUCCESS ? HX_OK : fail_call(error, classify(result), what, describe(result), (int)result);
}

hx_status hx_cufft_check(cufftResult result, const char *what, hx_error *error) {
    if (result == CUFFT_ALLOC_FAILED)
        return fail_call(error, HX_OUT_OF_MEMORY, what, "out of memory", (int)result);
    return result == CUFFT_SUCCESS ? HX_OK : fail_call(error, HX_INTERNAL, what, "cuFFT refused", (int)result);
}

hx_status hx_current_attribute(CUdevice_attribute attribute, int *value, hx_error *error) {
    CUdevice device;
    HX_CUDA(hx_cu.cuCtxGetDevice(&device));
    HX_CUDA(hx_cu.cuDeviceGetAttribute(value, attribute, device));
    return HX_OK;
}

hx_status hx_current_sm(int *sm, hx_error *error) {
    int major = 0, minor = 0;
    HX_TRY(hx_current_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, error));
    HX_TRY(hx_current_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, error));
    *sm = 10 * major + minor;
    return HX_OK;
}
