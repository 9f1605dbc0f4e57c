/* How work passes between threads. The loop sends a task to a queue; another thread does its `work` and completes it;
 * the loop then calls `done`. Whichever thread has a task owns all that it points to. */
#ifndef HX_BASE_TASK_H
#define HX_BASE_TASK_H

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>
#include <uv.h>

#define HX_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

typedef struct hx_task hx_task;
struct hx_task {
    void (*work)(hx_task *);
    void (*done)(hx_task *);
    STAILQ_ENTRY(hx_task) link;
    struct hx_user_queue *user_queue;
};

typedef STAILQ_HEAD(hx_task_list, hx_task) hx_task_list;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    hx_task_list tasks;
    atomic_int count; /* can be read without the lock, while spinning */
    bool closed;
} hx_task_queue;

void hx_task_queue_init(hx_task_queue *queue);
void hx_task_queue_destroy(hx_task_queue *queue);
void hx_task_queue_push(hx_task_queue *queue, hx_task *task);

/* Waits up to `seconds` for a task. NULL if none came. */
hx_task *hx_task_queue_pop(hx_task_queue *queue, double seconds);

/* Completed tasks wait here for the loop to call their `done`. */
typedef struct {
    uv_async_t wake;
    hx_task_queue queue;
    atomic_int pending; /* tasks whose `done` is still to be called */
    void (*on_drained)(void *context);
    void *context;
} hx_completion_queue;

void hx_completion_queue_init(hx_completion_queue *completions, uv_loop_t *loop, void (*on_drained)(void *),
                              void *context);

/* From the loop: sends a task to a queue whose thread will hand it back. */
void hx_task_send(hx_completion_queue *completions, hx_task_queue *queue, hx_task *task);

/* From the thread that has the task: hands it back to the loop. */
void hx_task_complete(hx_completion_queue *completions, hx_task *task);

/* From any thread, for a task that the loop did not send: has the loop call `done`. */
void hx_task_defer(hx_completion_queue *completions, hx_task *task);

/* From the loop: finishes the tasks that have come back, without waiting for its wake-up. */
void hx_completion_queue_drain(hx_completion_queue *completions);

enum { HX_MAX_POOL_THREADS = 16 };

/* Threads that share a queue. */
typedef struct {
    hx_task_queue queue;
    hx_completion_queue *completions;
    int count;
    pthread_t threads[HX_MAX_POOL_THREADS];
} hx_thread_pool;

/* Stop the pool whether or not this succeeds. */
hx_status hx_thread_pool_start(hx_thread_pool *pool, hx_completion_queue *completions, int count, hx_error *error);
void hx_thread_pool_stop(hx_thread_pool *pool);

/* One user's queue in front of a thread pool. It lets a few tasks through at a time, so that no user takes all the
 * threads. */
typedef struct hx_user_queue {
    hx_thread_pool *pool;
    int free_slots;
    hx_task_list waiting;
} hx_user_queue;

void hx_user_queue_init(hx_user_queue *user_queue, hx_thread_pool *pool, int slots);
void hx_user_queue_send(hx_user_queue *user_queue, hx_task *task);

#endif
