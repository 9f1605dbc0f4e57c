#include "engine/cpu/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    hx_pool_task *task;
    void *argument;
    int32_t item_count;
    atomic_int next_item;
    int seat_count;
    int seats_taken;
    int helpers_at_work;
} call;

struct hx_pool {
    pthread_mutex_t turn; /* held through a whole call */
    pthread_mutex_t lock; /* guards `open_call`, `closing` and a call's seats */
    pthread_cond_t called;
    pthread_cond_t finished;
    call *open_call;
    bool closing;
    int helper_count;
    pthread_t helpers[];
};

static void take_items(call *work, int seat) {
    for (int32_t item = work->next_item++; item < work->item_count; item = work->next_item++)
        work->task(work->argument, item, seat);
}

static void *help(void *argument) {
    hx_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        call *work = pool->open_call;
        if (!work || work->seats_taken == work->seat_count) {
            pthread_cond_wait(&pool->called, &pool->lock);
            continue;
        }
        const int seat = work->seats_taken++;
        work->helpers_at_work++;
        pthread_mutex_unlock(&pool->lock);
        take_items(work, seat);
        pthread_mutex_lock(&pool->lock);
        if (--work->helpers_at_work == 0)
            pthread_cond_signal(&pool->finished);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

hx_status hx_pool_open(int size, hx_pool **pool, hx_error *error) {
    hx_pool *made = calloc(1, sizeof *made + (size_t)size * sizeof(pthread_t));
    if (!made)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    pthread_mutex_init(&made->turn, NULL);
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->called, NULL);
    pthread_cond_init(&made->finished, NULL);
    for (; made->helper_count < size - 1; made->helper_count++) {
        const int code = pthread_create(&made->helpers[made->helper_count], NULL, help, made);
        if (code != 0) {
            hx_pool_close(made);
            return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start %d threads: %s", size, strerror(code));
        }
    }
    *pool = made;
    return HX_OK;
}

void hx_pool_close(hx_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->called);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->helper_count; i++)
        pthread_join(pool->helpers[i], NULL);
    pthread_cond_destroy(&pool->finished);
    pthread_cond_destroy(&pool->called);
    pthread_mutex_destroy(&pool->lock);
    pthread_mutex_destroy(&pool->turn);
    free(pool);
}

void hx_pool_run(hx_pool *pool, hx_pool_task *task, void *argument, int32_t item_count, int seat_count) {
    call work = {.task = task, .argument = argument, .item_count = item_count, .seats_taken = 1};
    work.seat_count = seat_count < item_count ? seat_count : item_count;
    if (work.seat_count <= 1) {
        take_items(&work, 0);
        return;
    }
    pthread_mutex_lock(&pool->turn);
    pthread_mutex_lock(&pool->lock);
    pool->open_call = &work;
    pthread_cond_broadcast(&pool->called);
    pthread_mutex_unlock(&pool->lock);

    take_items(&work, 0);

    pthread_mutex_lock(&pool->lock);
    pool->open_call = NULL;
    while (work.helpers_at_work > 0)
        pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_mutex_unlock(&pool->turn);
}
