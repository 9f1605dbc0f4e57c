/* Modules, their functions, and launches. */
#include "simt.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SHARED_LIMIT = 48 * 1024, MAX_ARGUMENT_BYTES = 4096, ARGUMENT_ALIGNMENT = 16 };
enum { OLDEST_DRIVER_WITH_DEPENDENT_NODES = 12030 };

struct CUfunc_st {
    const simt_module_contents *module;
    const simt_kernel *kernel;
    int shared_limit;
};

struct CUmod_st {
    size_t function_count;
    struct CUfunc_st functions[];
};

/* Modules stay mapped, so that a sanitizer's report at exit can still name their code. */
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    if (!simt_has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (strncmp(image, SIMT_IMAGE_TAG, strlen(SIMT_IMAGE_TAG)) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    void *library = dlopen((const char *)image + strlen(SIMT_IMAGE_TAG), RTLD_NOW);
    const simt_module_contents *contents = library ? dlsym(library, "simt_module") : NULL;
    if (!contents) {
        fprintf(stderr, "simt: %s\n", dlerror());
        return CUDA_ERROR_INVALID_IMAGE;
    }
    size_t count = 0;
    while (contents->kernels[count].name)
        count++;
    *module = simt_allocate(sizeof **module + count * sizeof(struct CUfunc_st));
    (*module)->function_count = count;
    for (size_t i = 0; i < count; i++)
        (*module)->functions[i] = (struct CUfunc_st){contents, &contents->kernels[i], DEFAULT_SHARED_LIMIT};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    const CUresult waited = cuCtxSynchronize();
    free(module);
    return waited;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    for (size_t i = 0; i < module->function_count; i++) {
        if (strcmp(module->functions[i].kernel->name, name) == 0) {
            *function = &module->functions[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    *value = 0;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = (int)function->kernel->max_threads;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        *value = function->shared_limit;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
        return CUDA_SUCCESS;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 || value > simt_shared_limit())
        return CUDA_ERROR_INVALID_VALUE;
    function->shared_limit = value;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    *blocks = threads <= (int)function->kernel->max_threads && shared_bytes <= (size_t)function->shared_limit;
    return CUDA_SUCCESS;
}

static bool is_allowed(const CUlaunchConfig *config, CUfunction function) {
    const uint64_t threads = (uint64_t)config->blockDimX * config->blockDimY * config->blockDimZ;
    return threads >= 1 && threads <= function->kernel->max_threads && config->blockDimZ <= 64 &&
           config->gridDimX >= 1 && config->gridDimX <= INT32_MAX && config->gridDimY >= 1 &&
           config->gridDimY <= UINT16_MAX && config->gridDimZ >= 1 && config->gridDimZ <= UINT16_MAX &&
           config->sharedMemBytes <= (unsigned)function->shared_limit;
}

static bool is_dependent(const CUlaunchConfig *config) {
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed;
    return false;
}

static size_t padded(size_t bytes) {
    return (bytes + ARGUMENT_ALIGNMENT - 1) / ARGUMENT_ALIGNMENT * ARGUMENT_ALIGNMENT;
}

/* One allocation holds the launch, the addresses of its arguments, and their values. */
static simt_launch *copy_arguments(const simt_kernel *kernel, void **arguments) {
    size_t count = 0, bytes = 0, padded_bytes = 0;
    for (; kernel->argument_bytes[count]; count++) {
        bytes += kernel->argument_bytes[count];
        padded_bytes += padded(kernel->argument_bytes[count]);
    }
    if (bytes > MAX_ARGUMENT_BYTES)
        simt_fault("the arguments of %s take more than %d bytes", kernel->name, MAX_ARGUMENT_BYTES);
    const size_t head = padded(sizeof(simt_launch) + count * sizeof(void *));
    simt_launch *launch = simt_allocate(head + padded_bytes);
    launch->arguments = (void **)(launch + 1);
    char *next = (char *)launch + head;
    for (size_t i = 0; i < count; i++) {
        launch->arguments[i] = memcpy(next, arguments[i], kernel->argument_bytes[i]);
        next += padded(kernel->argument_bytes[i]);
    }
    return launch;
}

static void run_launch(void *launch) {
    simt_run(launch);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (extra || !is_allowed(config, function))
        return CUDA_ERROR_INVALID_VALUE;
    if (is_dependent(config) && simt_is_capturing(config->hStream) &&
        simt_configuration()->driver_version < OLDEST_DRIVER_WITH_DEPENDENT_NODES)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    simt_launch *launch = copy_arguments(function->kernel, arguments);
    launch->module = function->module;
    launch->kernel = function->kernel;
    launch->grid = (simt_index){config->gridDimX, config->gridDimY, config->gridDimZ};
    launch->block = (simt_index){config->blockDimX, config->blockDimY, config->blockDimZ};
    launch->shared_bytes = config->sharedMemBytes;
    return simt_enqueue(config->hStream, run_launch, launch);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
    const CUlaunchConfig config = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, NULL, 0};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}
