/* Memory on the card whose context is current. cuMemFree waits for all work on the card, whoever queued it, so memory
 * comes from the driver's pool and goes back in a stream's order. A card that has no pool, as some virtual ones, waits.
 * Any thread may call these. */
#ifndef HX_CUDA_DRIVER_MEMORY_H
#define HX_CUDA_DRIVER_MEMORY_H

#include "engine/cuda/driver/driver.h"

#include <stdint.h>

/* Any stream may use the memory at once. `memory` is left as it was after a failure. */
hx_status hx_memory_allocate(CUdeviceptr *memory, size_t bytes, hx_error *error);

/* Frees the memory after the work that is now on `stream`, which is NULL if no work uses it, and sets it to 0. Freeing
 * 0 does nothing. */
CUresult hx_memory_free(CUdeviceptr *memory, CUstream stream);

/* What is free, and what this process's pool holds already. */
uint64_t hx_memory_available(void);

#endif
