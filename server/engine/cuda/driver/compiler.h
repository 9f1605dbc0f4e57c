/* Compiles kernels for the card at hand with NVRTC, and keeps the results on disk. Any thread may call these.
 *
 * Two variables help whoever works on kernels: HREX_KERNEL_DIR names a folder to read in place of the embedded
 * kernels/, and HREX_KERNEL_DUMP names one that gets every source and cubin. */
#ifndef HX_CUDA_DRIVER_COMPILER_H
#define HX_CUDA_DRIVER_COMPILER_H

#include "engine/cuda/driver/driver.h"

#include <stdbool.h>

typedef struct {
    const char *name;            /* one word, for messages and dumped files */
    const char *source;          /* includes files by their path under kernels/ */
    int sm;                      /* such as 90 */
    const char *const *options;  /* beyond -std=c++17 and -fmad=false; ends with NULL, or is NULL */
    const char *cache_directory; /* made if missing; NULL: no cache. One that cannot be written is no error */
} hx_compilation;

typedef struct {
    char *bytes; /* the caller frees them */
    size_t size;
    bool from_cache;
} hx_cubin;

/* Needs no GPU. */
hx_status hx_kernels_compile(const hx_compilation *compilation, hx_cubin *cubin, hx_error *error);

/* Compiles, and loads the result into the calling thread's CUDA context. */
hx_status hx_kernels_load(const hx_compilation *compilation, CUmodule *module, hx_error *error);

enum { HX_KERNELS_HASH_BYTES = 33 };

/* Names the files of kernels/ and the release of NVRTC, which between them decide a result's bits: 32 hex digits. */
hx_status hx_kernels_hash(char hash[HX_KERNELS_HASH_BYTES], hx_error *error);

#endif
