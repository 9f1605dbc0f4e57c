#include "base/parallel_for.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    hx_parallel_body *task;
    void *argument;
    int32_t item_count;
    atomic_int next_item;
    int thread_count;
    int threads_joined;
    int busy_threads;
} call;

struct hx_parallel_pool {
    pthread_mutex_t call_lock; /* held through a whole call */
    pthread_mutex_t lock;      /* guards `open_call`, `closing` and a call's threads */
    pthread_cond_t called;
    pthread_cond_t finished;
    call *open_call;
    bool closing;
    int started_count;
    pthread_t threads[];
};

static void take_items(call *work, int thread) {
    for (int32_t item = work->next_item++; item < work->item_count; item = work->next_item++)
        work->task(work->argument, item, thread);
}

static void *run_thread(void *argument) {
    hx_parallel_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        call *work = pool->open_call;
        if (!work || work->threads_joined == work->thread_count) {
            pthread_cond_wait(&pool->called, &pool->lock);
            continue;
        }
        const int thread = work->threads_joined++;
        work->busy_threads++;
        pthread_mutex_unlock(&pool->lock);
        take_items(work, thread);
        pthread_mutex_lock(&pool->lock);
        if (--work->busy_threads == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

hx_status hx_parallel_pool_open(int size, hx_parallel_pool **pool, hx_error *error) {
    hx_parallel_pool *made = calloc(1, sizeof *made + (size_t)size * sizeof(pthread_t));
    if (!made)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    pthread_mutex_init(&made->call_lock, NULL);
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->called, NULL);
    pthread_cond_init(&made->finished, NULL);
    for (; made->started_count < size - 1; made->started_count++) {
        const int code = pthread_create(&made->threads[made->started_count], NULL, run_thread, made);
        if (code != 0) {
            hx_parallel_pool_close(made);
            return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start %d threads: %s", size, strerror(code));
        }
    }
    *pool = made;
    return HX_OK;
}

void hx_parallel_pool_close(hx_parallel_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->called);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->called);
    pthread_mutex_destroy(&pool->lock);
    pthread_mutex_destroy(&pool->call_lock);
    free(pool);
}

void hx_parallel_for(hx_parallel_pool *pool, hx_parallel_body *task, void *argument, int32_t item_count,
                     int thread_count) {
    call work = {.task = task, .argument = argument, .item_count = item_count, .threads_joined = 1};
    work.thread_count = thread_count < item_count ? thread_count : item_count;
    if (work.thread_count <= 1) {
        take_items(&work, 0);
        return;
    }
    pthread_mutex_lock(&pool->call_lock);
    pthread_mutex_lock(&pool->lock);
    pool->open_call = &work;
    pthread_cond_broadcast(&pool->called);
    pthread_mutex_unlock(&pool->lock);

    take_items(&work, 0);

    pthread_mutex_lock(&pool->lock);
    pool->open_call = NULL;
    while (work.busy_threads > 0)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_mutex_unlock(&pool->call_lock);
}
