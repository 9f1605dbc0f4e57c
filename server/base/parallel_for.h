/* Threads that live as long as the device, and share out the items of one call at a time. */
#ifndef HX_BASE_PARALLEL_FOR_H
#define HX_BASE_PARALLEL_FOR_H

#include "base/error.h"

#include <stdint.h>

typedef struct hx_parallel_pool hx_parallel_pool;

/* No two threads have the same `thread` at once. */
typedef void hx_parallel_body(void *argument, int32_t item, int thread);

/* `size` counts the thread that calls hx_parallel_for. */
hx_status hx_parallel_pool_open(int size, hx_parallel_pool **pool, hx_error *error);
void hx_parallel_pool_close(hx_parallel_pool *pool);

/* Runs the task on each item, in up to `thread_count` threads, and returns when all are done. Any thread may call it.
 */
void hx_parallel_for(hx_parallel_pool *pool, hx_parallel_body *task, void *argument, int32_t item_count,
                     int thread_count);

#endif
