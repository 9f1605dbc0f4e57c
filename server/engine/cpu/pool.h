/* Threads that live as long as the device, and share out the items of one call at a time. */
#ifndef HX_ENGINE_CPU_POOL_H
#define HX_ENGINE_CPU_POOL_H

#include "base/error.h"

#include <stdint.h>

typedef struct hx_pool hx_pool;

/* No two threads have the same `seat` at once. */
typedef void hx_pool_task(void *argument, int32_t item, int seat);

/* `size` counts the thread that calls hx_pool_run. */
hx_status hx_pool_open(int size, hx_pool **pool, hx_error *error);
void hx_pool_close(hx_pool *pool);

/* Runs the task on each item, in up to `seat_count` threads, and returns when all are done. Any thread may call it. */
void hx_pool_run(hx_pool *pool, hx_pool_task *task, void *argument, int32_t item_count, int seat_count);

#endif
