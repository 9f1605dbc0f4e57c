/* Which of several GPUs a private daemon takes. */
#ifndef HX_SCHEDULER_GPU_CHOICE_H
#define HX_SCHEDULER_GPU_CHOICE_H

#include "base/error.h"

#include <stdbool.h>

typedef struct {
    int ordinal;
    char name[24];
    double free_part; /* of its memory */
    hx_error failure; /* HX_OK unless the last try to open it failed */
} hx_gpu_candidate;

/* In CUDA's order, or NULL for want of memory. The caller frees the list. */
hx_gpu_candidate *hx_gpus_list(int count);

/* Looks at each GPU, and sorts them by the part of their memory that is free. One that no other hrexd has claimed goes
 * first, unless it is much fuller. */
void hx_gpus_put_free_first(hx_gpu_candidate *gpus, int count);

/* Tells the host's other daemons, for as long as this one lives, that it is on this GPU. False if one is already. A
 * claim only steers their choice: it keeps nobody off. */
bool hx_gpu_claim(int ordinal);

#endif
