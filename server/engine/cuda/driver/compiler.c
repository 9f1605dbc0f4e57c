#include "engine/cuda/driver/compiler.h"

#include "engine/cuda/driver/compiler_files.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 32, DIGEST_BYTES = (HX_KERNELS_HASH_BYTES - 1) / 2 };

typedef struct {
    int count;
    const char *texts[MAX_OPTIONS];
    char architecture[32];
} option_list;

static hx_status list_options(const hx_compilation *compilation, option_list *options, hx_error *error) {
    *options = (option_list){.count = 3, .texts = {options->architecture, "-std=c++17", "-fmad=false"}};
    snprintf(options->architecture, sizeof options->architecture, "-arch=sm_%d", compilation->sm);
    for (const char *const *extra = compilation->options; extra && *extra; extra++) {
        if (options->count == MAX_OPTIONS)
            return hx_fail(error, HX_INTERNAL, "the %s kernels have too many compiler options", compilation->name);
        options->texts[options->count++] = *extra;
    }
    return HX_OK;
}

static void hash_texts(crypto_generichash_state *state, const char *const *texts, int count) {
    crypto_generichash_update(state, (const unsigned char *)&count, sizeof count);
    for (int i = 0; i < count; i++)
        crypto_generichash_update(state, (const unsigned char *)texts[i], strlen(texts[i]) + 1);
}

/* Users' formulas shape the source and all users share the cache, so the hash is a cryptographic one. */
static void hash_inputs(const hx_kernel_files *files, const char *source, const option_list *options,
                        char hash[HX_KERNELS_HASH_BYTES]) {
    int version[2] = {0, 0};
    hx_cu.nvrtcVersion(&version[0], &version[1]);
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, DIGEST_BYTES);
    crypto_generichash_update(&state, (const unsigned char *)version, sizeof version);
    hash_texts(&state, files->names, files->count);
    hash_texts(&state, files->texts, files->count);
    hash_texts(&state, &source, 1);
    hash_texts(&state, options->texts, options->count);
    unsigned char digest[DIGEST_BYTES];
    crypto_generichash_final(&state, digest, sizeof digest);
    sodium_bin2hex(hash, HX_KERNELS_HASH_BYTES, digest, sizeof digest);
}

static hx_status explain_failure(nvrtcProgram program, nvrtcResult result, const hx_compilation *compilation,
                                 hx_error *error) {
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to compile the %s kernels", compilation->name);
    if (result == NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
        return hx_fail(error, HX_NO_DEVICE,
                       "NVRTC cannot load its builtins: install the libnvrtc-builtins of its release beside %s",
                       hx_nvrtc_path());
    size_t size = 0;
    char *log = program && hx_cu.nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS ? calloc(size + 1, 1) : NULL;
    if (log)
        hx_cu.nvrtcGetProgramLog(program, log);
    /* Warnings may fill the message before the first error. */
    const char *cause = log ? strstr(log, "error") : NULL;
    while (cause && cause > log && cause[-1] != '\n')
        cause--;
    if (!cause)
        cause = log ? log : "";
    const hx_status status = result == NVRTC_ERROR_INVALID_OPTION ? HX_NO_DEVICE : HX_INTERNAL;
    hx_fail(error, status, "NVRTC cannot compile the %s kernels for sm_%d (error %d): %s", compilation->name,
            compilation->sm, (int)result, cause);
    free(log);
    return status;
}

static nvrtcResult take_cubin(nvrtcProgram program, hx_cubin *cubin) {
    nvrtcResult result = hx_cu.nvrtcGetCUBINSize(program, &cubin->size);
    if (result != NVRTC_SUCCESS)
        return result;
    cubin->bytes = malloc(cubin->size);
    result = cubin->bytes ? hx_cu.nvrtcGetCUBIN(program, cubin->bytes) : NVRTC_ERROR_OUT_OF_MEMORY;
    if (result != NVRTC_SUCCESS) {
        free(cubin->bytes);
        cubin->bytes = NULL;
    }
    return result;
}

static hx_status run_nvrtc(const hx_compilation *compilation, const hx_kernel_files *files, const option_list *options,
                           hx_cubin *cubin, hx_error *error) {
    nvrtcProgram program = NULL;
    nvrtcResult result =
        hx_cu.nvrtcCreateProgram(&program, compilation->source, "module.cu", files->count, files->texts, files->names);
    if (result == NVRTC_SUCCESS)
        result = hx_cu.nvrtcCompileProgram(program, options->count, options->texts);
    if (result == NVRTC_SUCCESS)
        result = take_cubin(program, cubin);
    const hx_status status = result == NVRTC_SUCCESS ? HX_OK : explain_failure(program, result, compilation, error);
    if (program)
        hx_cu.nvrtcDestroyProgram(&program);
    return status;
}

static hx_status fetch_or_compile(const hx_compilation *compilation, const hx_kernel_files *files, hx_cubin *cubin,
                                  hx_error *error) {
    option_list options;
    HX_TRY(list_options(compilation, &options, error));
    char key[HX_KERNELS_HASH_BYTES];
    hash_inputs(files, compilation->source, &options, key);
    const char *cache = compilation->cache_directory, *dump = getenv("HREX_KERNEL_DUMP");
    if (dump && *dump)
        hx_kernel_dump(dump, compilation->name, key, "cu", compilation->source, strlen(compilation->source));
    if (!cache || !hx_cubin_fetch(cache, key, cubin)) {
        HX_TRY(run_nvrtc(compilation, files, &options, cubin, error));
        if (cache)
            hx_cubin_store(cache, key, cubin);
    }
    if (dump && *dump)
        hx_kernel_dump(dump, compilation->name, key, "cubin", cubin->bytes, cubin->size);
    return HX_OK;
}

hx_status hx_kernels_compile(const hx_compilation *compilation, hx_cubin *cubin, hx_error *error) {
    *cubin = (hx_cubin){0};
    HX_TRY(hx_nvrtc_check_architecture(compilation->sm, error));
    hx_kernel_files files;
    hx_status status = hx_kernel_files_open(&files, error);
    if (status == HX_OK)
        status = fetch_or_compile(compilation, &files, cubin, error);
    hx_kernel_files_close(&files);
    return status;
}

hx_status hx_kernels_load(const hx_compilation *compilation, CUmodule *module, hx_error *error) {
    hx_cubin cubin;
    HX_TRY(hx_kernels_compile(compilation, &cubin, error));
    const CUresult result = hx_cu.cuModuleLoadData(module, cubin.bytes);
    free(cubin.bytes);
    return hx_cuda_check(result, "cuModuleLoadData", error);
}

hx_status hx_kernels_hash(char hash[HX_KERNELS_HASH_BYTES], hx_error *error) {
    HX_TRY(hx_nvrtc_load(error));
    hx_kernel_files files;
    const hx_status status = hx_kernel_files_open(&files, error);
    if (status == HX_OK)
        hash_inputs(&files, "", &(option_list){0}, hash);
    hx_kernel_files_close(&files);
    return status;
}
