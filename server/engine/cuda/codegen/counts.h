/* Arithmetic on counts of atoms, threads and blocks. */
#ifndef HX_CUDA_CODEGEN_COUNTS_H
#define HX_CUDA_CODEGEN_COUNTS_H

#include <stdint.h>

static inline int32_t hx_divide_up(int32_t count, int32_t size) {
    return (count + size - 1) / size;
}

static inline int32_t hx_round_up(int32_t count, int32_t size) {
    return hx_divide_up(count, size) * size;
}

static inline int32_t hx_least(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static inline int32_t hx_most(int32_t a, int32_t b) {
    return a > b ? a : b;
}

#endif
