#include "base/task.h"

#include "base/clock.h"

#include <math.h>

void hx_queue_init(hx_queue *queue) {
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

void hx_queue_destroy(hx_queue *queue) {
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->mutex);
}

void hx_queue_push(hx_queue *queue, hx_task *task) {
    pthread_mutex_lock(&queue->mutex);
    STAILQ_INSERT_TAIL(&queue->tasks, task, link);
    queue->count++;
    pthread_mutex_unlock(&queue->mutex);
    pthread_cond_signal(&queue->changed);
}

/* With the lock held. */
static hx_task *take_first(hx_queue *queue) {
    hx_task *task = STAILQ_FIRST(&queue->tasks);
    if (task) {
        STAILQ_REMOVE_HEAD(&queue->tasks, link);
        queue->count--;
    }
    return task;
}

hx_task *hx_queue_pop(hx_queue *queue, double seconds) {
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

/* ---- The loop's end ---- */

static void vacate(hx_lane *lane) {
    hx_task *next = STAILQ_FIRST(&lane->waiting);
    lane->free_places++;
    if (next) {
        STAILQ_REMOVE_HEAD(&lane->waiting, link);
        hx_lane_send(lane, next);
    }
}

void hx_home_drain(hx_home *home) {
    const int arrived = home->queue.count; /* no more than these, so that the sockets get their turn */
    for (int i = 0; i < arrived; i++) {
        hx_task *task = hx_queue_pop(&home->queue, 0);
        hx_lane *lane = task->lane;
        task->lane = NULL;
        if (lane)
            vacate(lane);
        home->away--;
        task->done(task);
    }
    if (arrived > 0)
        home->on_drained(home->context);
}

static void on_wake(uv_async_t *wake) {
    hx_home_drain(HX_CONTAINER(wake, hx_home, wake));
}

void hx_home_init(hx_home *home, uv_loop_t *loop, void (*on_drained)(void *), void *context) {
    *home = (hx_home){.on_drained = on_drained, .context = context};
    hx_queue_init(&home->queue);
    uv_async_init(loop, &home->wake, on_wake);
}

void hx_home_send(hx_home *home, hx_queue *queue, hx_task *task) {
    home->away++;
    hx_queue_push(queue, task);
}

void hx_home_return(hx_home *home, hx_task *task) {
    hx_queue_push(&home->queue, task);
    uv_async_send(&home->wake);
}

void hx_home_defer(hx_home *home, hx_task *task) {
    home->away++;
    hx_home_return(home, task);
}

/* ---- Crews ---- */

/* NULL once the queue is closed. */
static hx_task *await_task(hx_queue *queue) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->count == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->mutex);
    hx_task *task = take_first(queue);
    pthread_mutex_unlock(&queue->mutex);
    return task;
}

static void *serve_queue(void *argument) {
    hx_crew *crew = argument;
    for (hx_task *task; (task = await_task(&crew->queue));) {
        task->work(task);
        hx_home_return(crew->home, task);
    }
    return NULL;
}

hx_status hx_crew_start(hx_crew *crew, hx_home *home, int count, hx_error *error) {
    hx_queue_init(&crew->queue);
    crew->home = home;
    for (crew->count = 0; crew->count < count; crew->count++)
        if (pthread_create(&crew->threads[crew->count], NULL, serve_queue, crew) != 0)
            return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start a thread");
    return HX_OK;
}

void hx_crew_stop(hx_crew *crew) {
    if (!crew->home)
        return;
    pthread_mutex_lock(&crew->queue.mutex);
    crew->queue.closed = true;
    pthread_cond_broadcast(&crew->queue.changed);
    pthread_mutex_unlock(&crew->queue.mutex);
    while (crew->count > 0)
        pthread_join(crew->threads[--crew->count], NULL);
    hx_queue_destroy(&crew->queue);
    crew->home = NULL;
}

void hx_lane_init(hx_lane *lane, hx_crew *crew, int places) {
    *lane = (hx_lane){.crew = crew, .free_places = places};
    STAILQ_INIT(&lane->waiting);
}

void hx_lane_send(hx_lane *lane, hx_task *task) {
    if (lane->free_places == 0) {
        STAILQ_INSERT_TAIL(&lane->waiting, task, link);
        return;
    }
    lane->free_places--;
    task->lane = lane;
    hx_home_send(lane->crew->home, &lane->crew->queue, task);
}
