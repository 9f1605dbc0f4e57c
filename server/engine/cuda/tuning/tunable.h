/* The HREX_TUNE_ variables. */
#ifndef HX_CUDA_TUNING_TUNABLE_H
#define HX_CUDA_TUNING_TUNABLE_H

#include <stdint.h>

/* A launch shape or a capacity: HREX_TUNE_<name> if that is set, else `usual`. None of them changes a result's bits. */
int32_t hx_tunable(const char *name, int32_t usual);

#endif
