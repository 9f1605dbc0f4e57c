/* How work passes between threads. The loop sends a task away; another thread does its `work` and hands it back; the
 * loop then calls `done`. Whichever thread has a task owns all that it points to. */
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
    struct hx_lane *lane;
};

typedef STAILQ_HEAD(hx_task_list, hx_task) hx_task_list;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    hx_task_list tasks;
    atomic_int count; /* can be read without the lock, while spinning */
    bool closed;
} hx_queue;

void hx_queue_init(hx_queue *queue);
void hx_queue_destroy(hx_queue *queue);
void hx_queue_push(hx_queue *queue, hx_task *task);

/* Waits up to `seconds` for a task. NULL if none came. */
hx_task *hx_queue_pop(hx_queue *queue, double seconds);

/* Where tasks come back to the loop. */
typedef struct {
    uv_async_t wake;
    hx_queue queue;
    atomic_int away; /* tasks whose `done` is still to be called */
    void (*on_drained)(void *context);
    void *context;
} hx_home;

void hx_home_init(hx_home *home, uv_loop_t *loop, void (*on_drained)(void *), void *context);

/* From the loop: sends a task to a queue whose thread will hand it back. */
void hx_home_send(hx_home *home, hx_queue *queue, hx_task *task);

/* From the thread that has the task. */
void hx_home_return(hx_home *home, hx_task *task);

/* From any thread, for a task that the loop did not send: has the loop call `done`. */
void hx_home_defer(hx_home *home, hx_task *task);

/* From the loop: finishes the tasks that have come back, without waiting for its wake-up. */
void hx_home_drain(hx_home *home);

enum { HX_MAX_CREW = 16 };

/* Threads that share a queue. */
typedef struct {
    hx_queue queue;
    hx_home *home;
    int count;
    pthread_t threads[HX_MAX_CREW];
} hx_crew;

/* Stop it whether or not this succeeds. */
hx_status hx_crew_start(hx_crew *crew, hx_home *home, int count, hx_error *error);
void hx_crew_stop(hx_crew *crew);

/* One user's way to a crew. It lets a few tasks through at a time, so that nobody takes all the threads. */
typedef struct hx_lane {
    hx_crew *crew;
    int free_places;
    hx_task_list waiting;
} hx_lane;

void hx_lane_init(hx_lane *lane, hx_crew *crew, int places);
void hx_lane_send(hx_lane *lane, hx_task *task);

#endif
