#include "base/task.h"

#include "base/clock.h"

#include <math.h>

void hx_task_queue_init(hx_task_queue *queue) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&queue->mutex, NULL);
    STAILQ_INIT(&queue->tasks);
    queue->count = 0;
    queue->closed = false;
}

void hx_task_queue_destroy(hx_task_queue *queue) {
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
}

void hx_task_queue_push(hx_task_queue *queue, hx_task *task) {
    pthread_mutex_lock(&queue->mutex);
    STAILQ_INSERT_TAIL(&queue->tasks, task, link);
    queue->count++;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->changed);
}

/* With the lock held. */
static hx_task *take_first(hx_task_queue *queue) {
    hx_task *task = STAILQ_FIRST(&queue->tasks);
    if (task) {
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
        queue->count--;
    }
    return task;
}

hx_task *hx_task_queue_pop(hx_task_queue *queue, double seconds) {
    if (seconds <= 0 && queue->count == 0)
        return NULL;
    pthread_mutex_lock(&queue->mutex);
    if (queue->count == 0 && seconds > 0) {
        const double end = hx_now() + seconds;
        const struct timespec deadline = {.tv_sec = (time_t)end, .tv_nsec = (long)(999999999 * (end - floor(end)))};
        pthread_cond_timedwait(&queue->changed, &queue->mutex, &deadline);
    }
    hx_task *task = take_first(queue);
    pthread_mutex_unlock(&queue->mutex);
    return task;
}

/* ---- Completions ---- */

static void free_slot(hx_user_queue *user_queue) {
    hx_task *next = STAILQ_FIRST(&user_queue->waiting);
    user_queue->free_slots++;
    if (next) {
        STAILQ_REMOVE_HEAD(&user_queue->waiting, link);
        hx_user_queue_send(user_queue, next);
    }
}

void hx_completion_queue_drain(hx_completion_queue *completions) {
    const int arrived = completions->queue.count; /* no more than these, so that the sockets get their turn */
    for (int i = 0; i < arrived; i++) {
        hx_task *task = hx_task_queue_pop(&completions->queue, 0);
        hx_user_queue *user_queue = task->user_queue;
        task->user_queue = NULL;
        if (user_queue)
            free_slot(user_queue);
        completions->pending--;
        task->done(task);
    }
    if (arrived > 0)
        completions->on_drained(completions->context);
}

static void on_wake(uv_async_t *wake) {
    hx_completion_queue_drain(HX_CONTAINER(wake, hx_completion_queue, wake));
}

void hx_completion_queue_init(hx_completion_queue *completions, uv_loop_t *loop, void (*on_drained)(void *),
                              void *context) {
    *completions = (hx_completion_queue){.on_drained = on_drained, .context = context};
    hx_task_queue_init(&completions->queue);
    uv_async_init(loop, &completions->wake, on_wake);
}

void hx_task_send(hx_completion_queue *completions, hx_task_queue *queue, hx_task *task) {
    completions->pending++;
    hx_task_queue_push(queue, task);
}

void hx_task_complete(hx_completion_queue *completions, hx_task *task) {
    hx_task_queue_push(&completions->queue, task);
    uv_async_send(&completions->wake);
}

void hx_task_defer(hx_completion_queue *completions, hx_task *task) {
    completions->pending++;
    hx_task_complete(completions, task);
}

/* ---- Thread pools ---- */

/* NULL once the queue is closed. */
static hx_task *await_task(hx_task_queue *queue) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->count == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    hx_task *task = take_first(queue);
    pthread_mutex_unlock(&queue->mutex);
    return task;
}

static void *serve_queue(void *argument) {
    hx_thread_pool *pool = argument;
    for (hx_task *task; (task = await_task(&pool->queue));) {
        task->work(task);
        hx_task_complete(pool->completions, task);
    }
    return NULL;
}

hx_status hx_thread_pool_start(hx_thread_pool *pool, hx_completion_queue *completions, int count, hx_error *error) {
    hx_task_queue_init(&pool->queue);
    pool->completions = completions;
    for (pool->count = 0; pool->count < count; pool->count++)
        if (pthread_create(&pool->threads[pool->count], NULL, serve_queue, pool) != 0)
            return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start a thread");
    return HX_OK;
}

void hx_thread_pool_stop(hx_thread_pool *pool) {
    if (!pool->completions)
        return;
    pthread_mutex_lock(&pool->queue.mutex);
    pool->queue.closed = true;
    pthread_cond_broadcast(&pool->queue.changed);
    pthread_mutex_unlock(&pool->queue.mutex);
    while (pool->count > 0)
        pthread_join(pool->threads[--pool->count], NULL);
    hx_task_queue_destroy(&pool->queue);
    pool->completions = NULL;
}

void hx_user_queue_init(hx_user_queue *user_queue, hx_thread_pool *pool, int slots) {
    *user_queue = (hx_user_queue){.pool = pool, .free_slots = slots};
    STAILQ_INIT(&user_queue->waiting);
}

void hx_user_queue_send(hx_user_queue *user_queue, hx_task *task) {
    if (user_queue->free_slots == 0) {
        STAILQ_INSERT_TAIL(&user_queue->waiting, task, link);
        return;
    }
    user_queue->free_slots--;
    task->user_queue = user_queue;
    hx_task_send(user_queue->pool->completions, &user_queue->pool->queue, task);
}
