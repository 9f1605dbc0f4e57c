#include "engine/cuda/driver/driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_DRIVER = 12000 };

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

int hx_driver_version(void) {
    int version = 0;
    return driver.loaded && hx_cu.cuDriverGetVersion(&version) == CUDA_SUCCESS ? version : 0;
}

static hx_status bind_library(library *wanted, void *handle, hx_error *error) {
    for (const symbol *each = wanted->symbols; each->name; each++) {
        void *address = dlsym(handle, each->name);
        if (!address)
            return hx_fail(error, HX_NO_DEVICE, "%s lacks %s: hrexd needs CUDA 12 or later", wanted->title, each->name);
        memcpy(each->member, (const void *)&address, sizeof address);
    }
    wanted->loaded = true;
    return HX_OK;
}

/* ---- The driver ---- */

/* Only its message tells a library that dlopen did not find from one that it found and could not load. */
static bool says_not_found(const char *message, const char *file) {
    return strncmp(message, file, strlen(file)) == 0 && strstr(message, strerror(ENOENT));
}

static hx_status open_driver(bool *is_absent, hx_error *error) {
    void *handle = dlopen(driver.file, RTLD_NOW);
    if (handle)
        return bind_library(&driver, handle, error);
    const char *cause = dlerror();
    *is_absent = says_not_found(cause, driver.file);
    return hx_fail(error, HX_NO_DEVICE, "%s %s (%s)", driver.title, *is_absent ? "is not installed" : "does not load",
                   cause);
}

static const char *describe(CUresult result) {
    const char *text = NULL;
    return hx_cu.cuGetErrorString(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

static const char *remedy_for_start(CUresult result) {
    switch (result) {
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return "libcuda and the kernel's module are of different releases, as after an update: reboot the host";
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        return "reboot if the driver was updated, or take the cuda-compat package's folder off the library path";
    case CUDA_ERROR_STUB_LIBRARY:
        return "this libcuda is the toolkit's stub: take its folder off the library path";
    case CUDA_ERROR_SYSTEM_NOT_READY:
        return "start nvidia-fabricmanager";
    default:
        return "see what nvidia-smi and CUDA_VISIBLE_DEVICES say";
    }
}

hx_status hx_driver_find(bool *is_absent, hx_error *error) {
    *is_absent = false;
    pthread_mutex_lock(&loading);
    const hx_status status = driver.loaded ? HX_OK : open_driver(is_absent, error);
    pthread_mutex_unlock(&loading);
    HX_TRY(status);
    const CUresult result = hx_cu.cuInit(0);
    *is_absent = result == CUDA_ERROR_NO_DEVICE;
    if (result != CUDA_SUCCESS)
        return hx_fail(error, HX_NO_DEVICE, "CUDA does not start: %s (error %d); %s", describe(result), (int)result,
                       remedy_for_start(result));
    const int version = hx_driver_version();
    if (version < OLDEST_DRIVER)
        return hx_fail(error, HX_NO_DEVICE, "%s is for CUDA %d.%d: install release 525 or later", driver.title,
                       version / 1000, version % 1000 / 10);
    return HX_OK;
}

hx_status hx_driver_load(hx_error *error) {
    bool is_absent = false;
    return hx_driver_find(&is_absent, error);
}

/* ---- The toolkit's libraries ---- */

static bool driver_predates_cuda_13(void) {
    return driver.loaded && hx_driver_version() < 13000;
}

/* NVIDIA's installers do not always put the toolkit on the loader's path. */
static void *open_toolkit_file(const char *file) {
    const char *home = getenv("CUDA_HOME");
    const char *const toolkits[] = {home && *home == '/' ? home : NULL, "/usr/local/cuda"};
    void *handle = dlopen(file, RTLD_NOW);
    for (size_t i = 0; !handle && i < sizeof toolkits / sizeof *toolkits; i++) {
        char path[PATH_MAX];
        if (toolkits[i] && snprintf(path, sizeof path, "%s/lib64/%s", toolkits[i], file) < PATH_MAX)
            handle = dlopen(path, RTLD_NOW);
    }
    return handle;
}

static const char *python_extra(void) {
    return driver_predates_cuda_13() ? "hrex[cuda12]" : "hrex[cuda]";
}

static hx_status open_toolkit_library(library *wanted, hx_error *error) {
    const bool old_driver = driver_predates_cuda_13();
    void *handle = old_driver ? NULL : open_toolkit_file(wanted->file);
    if (!handle)
        handle = open_toolkit_file(wanted->cuda_12_file);
    if (handle)
        return bind_library(wanted, handle, error);
    return hx_fail(
        error, HX_NO_DEVICE, "%s is missing: install %s%s%s (with pip, as %s), or add its folder to LD_LIBRARY_PATH",
        wanted->title, wanted->cuda_12_file, old_driver ? "" : " or ", old_driver ? "" : wanted->file, python_extra());
}

const char *hx_nvrtc_path(void) {
    Dl_info found;
    void *function = NULL;
    memcpy((void *)&function, (const void *)&hx_cu.nvrtcVersion, sizeof function);
    return dladdr(function, &found) ? found.dli_fname : "libnvrtc";
}

/* NVRTC asks the loader for its builtins by name alone, which fails if their folder is not on the loader's path. A
 * library of that name that is already loaded is found, wherever it came from. */
static void load_builtins_beside_nvrtc(void) {
    const char *nvrtc_path = hx_nvrtc_path(), *slash = strrchr(nvrtc_path, '/');
    int major = 0, minor = 0;
    if (!slash || hx_cu.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc_path), nvrtc_path, major, minor);
    dlopen(path, RTLD_NOW);
}

static hx_status open_nvrtc(const char *path, hx_error *error) {
    void *handle = path ? dlopen(path, RTLD_NOW) : NULL;
    if (path && !handle)
        return hx_fail(error, HX_NO_DEVICE, "%s does not load (%s)", nvrtc.title, dlerror());
    HX_TRY(handle ? bind_library(&nvrtc, handle, error) : open_toolkit_library(&nvrtc, error));
    load_builtins_beside_nvrtc();
    return HX_OK;
}

hx_status hx_nvrtc_load_from(const char *path, hx_error *error) {
    pthread_mutex_lock(&loading);
    const hx_status status = nvrtc.loaded ? HX_OK : open_nvrtc(path, error);
    pthread_mutex_unlock(&loading);
    return status;
}

hx_status hx_nvrtc_load(hx_error *error) {
    return hx_nvrtc_load_from(NULL, error);
}

hx_status hx_nvrtc_check_architecture(int sm, hx_error *error) {
    HX_TRY(hx_nvrtc_load(error));
    int count = 0, major = 0, minor = 0;
    hx_cu.nvrtcGetNumSupportedArchs(&count);
    int *architectures = calloc((size_t)count + 1, sizeof *architectures);
    if (!architectures)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for NVRTC's architectures");
    hx_cu.nvrtcGetSupportedArchs(architectures);
    bool is_known = false;
    for (int i = 0; i < count; i++)
        is_known |= architectures[i] == sm;
    free(architectures);
    if (is_known)
        return HX_OK;
    hx_cu.nvrtcVersion(&major, &minor);
    return hx_fail(error, HX_NO_DEVICE,
                   "NVRTC %d.%d (%s) is too old for compute capability %d.%d: install a newer one (with pip, as %s), "
                   "or put a newer CUDA toolkit's lib64 first in LD_LIBRARY_PATH",
                   major, minor, hx_nvrtc_path(), sm / 10, sm % 10, python_extra());
}

hx_status hx_cufft_load(hx_error *error) {
    pthread_mutex_lock(&loading);
    const hx_status status = cufft.loaded ? HX_OK : open_toolkit_library(&cufft, error);
    pthread_mutex_unlock(&loading);
    return status;
}

/* ---- Results ---- */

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
