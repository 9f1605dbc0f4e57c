/* The worker's thread: it takes in activities, asks each what it wants next, and rests when nothing can move. */
#include "scheduler/worker.h"

#include "base/clock.h"
#include "scheduler/activity_cost.h"
#include "scheduler/admission.h"
#include "scheduler/batches.h"
#include "scheduler/fair_share.h"
#include "scheduler/reservation.h"
#include "scheduler/slices.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* A client that drives replicas asks again within this time, and waking a sleeping thread takes tens of microseconds.
 */
static const double spin_seconds = 200e-6;
/* On a GPU, the worker also spins from this long before a slice should end to this long after. */
static const double spin_ahead_seconds = 500e-6;
static const double spin_overdue_seconds = 3e-3;
static const double shortest_nap_seconds = 100e-6;
static const double longest_nap_seconds = 1e-3;
static const double idle_nap_seconds = 0.25;
/* A run that is told to stop between parts finishes them for its checkpoint, unless that would take longer. */
static const double longest_last_parts_seconds = 3;

/* ---- One pass ---- */

/* Whether the activity still waits for its mark. Marks are reached in order, so none from `unreached` on is polled. */
static hx_status is_waiting(hx_activity *activity, hx_mark *unreached, bool *waiting, hx_error *error) {
    *waiting = activity->work.kind == HX_WORK_WAIT;
    if (!*waiting || activity->work.mark >= *unreached)
        return HX_OK;
    bool reached = false;
    HX_TRY(hx_context_poll(activity->context, activity->work.mark, &reached, error));
    *waiting = !reached;
    if (reached)
        activity->work_since = 0;
    else
        *unreached = activity->work.mark;
    return HX_OK;
}

typedef enum { STAYED, MOVED, MOVED_TO_WAIT } progress;

/* Between the parts of a unit, a run's replicas are at different steps, so its `next` must not be called. */
static progress await_parts(hx_activity *run) {
    const hx_worker *worker = run->resident->worker;
    const double left = (run->work.replica_count - run->parted) * hx_activity_unit_cost(run) / worker->threads;
    hx_error error;
    if ((run->stop || worker->winding_down) && left > longest_last_parts_seconds)
        hx_fail(&error, HX_CANCELLED, "the run was stopped");
    else if (hx_activity_revise_cost(run, &error) == HX_OK)
        return STAYED;
    hx_activity_finish(run, &error);
    return MOVED;
}

static progress refresh(hx_activity *activity, hx_mark *unreached) {
    const hx_error *failure = &activity->resident->worker->failure;
    if (failure->status != HX_OK) {
        hx_activity_finish(activity, failure);
        return MOVED;
    }
    hx_error error;
    if (activity->is_run && activity->parted > 0)
        return await_parts(activity);
    bool waiting = false;
    const hx_work_kind before = activity->work.kind;
    hx_status status = is_waiting(activity, unreached, &waiting, &error);
    if (status == HX_OK && waiting)
        return STAYED;
    if (status == HX_OK)
        status = activity->type->next(activity, &activity->work, &error);
    if (status == HX_OK)
        status = hx_activity_revise_cost(activity, &error);
    if (status != HX_OK || activity->work.kind == HX_WORK_END) {
        hx_activity_finish(activity, status == HX_OK ? NULL : &error);
        return MOVED;
    }
    if (activity->work.kind != before)
        activity->parted = 0;
    if (activity->work.kind == HX_WORK_STEPS && !activity->is_run && before == HX_WORK_END)
        hx_gathering_note_arrival(&activity->resident->gathering, activity->client, activity->work.replica_count);
    if (activity->work.kind == HX_WORK_WAIT)
        return MOVED_TO_WAIT;
    return activity->work.kind != before ? MOVED : STAYED;
}

/* The CPU engine reaches every mark at once. An activity may then go through several waits in one pass, so that its
 * reply does not wait behind the next slice. */
enum { STEPS_PER_REFRESH = 4 };

static bool refresh_all(hx_resident *resident) {
    bool moved = hx_resident_retire_slices(resident);
    hx_mark unreached = UINT64_MAX;
    for (hx_activity *activity = TAILQ_FIRST(&resident->activities), *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        progress outcome = MOVED_TO_WAIT;
        for (int i = 0; i < STEPS_PER_REFRESH && outcome == MOVED_TO_WAIT; i++) {
            outcome = refresh(activity, &unreached);
            moved |= outcome != STAYED;
        }
    }
    return moved;
}

/* A pass queues one long slice at most, since that may block on an engine that works in the calling thread. */
static bool serve(hx_worker *worker) {
    bool moved = false;
    hx_resident *resident = NULL;
    worker->wake_by = 0;
    TAILQ_FOREACH(resident, &worker->residents, link)
        moved |= refresh_all(resident);
    if (worker->failure.status != HX_OK)
        return true;
    hx_worker_survey(worker);
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (hx_resident_queue_energies(resident)) {
            refresh_all(resident);
            moved = true;
        }
    TAILQ_FOREACH(resident, &worker->residents, link) {
        if (hx_resident_queue_bulk(resident)) {
            hx_resident_retire_slices(resident);
            TAILQ_REMOVE(&worker->residents, resident, link);
            TAILQ_INSERT_TAIL(&worker->residents, resident, link);
            return true;
        }
    }
    return moved;
}

/* How long the worker may sleep; 0 to spin. */
static double rest_seconds(hx_worker *worker, double now) {
    double finish = worker->wake_by > 0 ? worker->wake_by : INFINITY;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        hx_activity *activity = NULL;
        if (resident->slice_count > 0)
            finish = fmin(finish, hx_resident_next_finish(resident));
        else
            TAILQ_FOREACH(activity, &resident->activities, link)
                if (activity->work.kind == HX_WORK_WAIT)
                    finish = fmin(finish, worker->last_event);
    }
    if (isinf(finish))
        worker->last_progress = now;
    if (now - worker->last_event < spin_seconds)
        return 0;
    if (isinf(finish))
        return idle_nap_seconds;
    if (worker->is_gpu && finish - now < spin_ahead_seconds && now - finish < spin_overdue_seconds)
        return 0;
    return fmax(shortest_nap_seconds, fmin(longest_nap_seconds, fabs(finish - now) / 4));
}

static void enqueue(hx_task *task) {
    hx_activity *activity = HX_CONTAINER(task, hx_activity, task);
    hx_worker *worker = activity->resident->worker;
    TAILQ_INSERT_TAIL(&worker->waiting, activity, link);
    worker->admission_due = true;
}

static void take_task(hx_worker *worker, hx_task *task) {
    const bool goes_back = task->done && task->work != enqueue;
    task->work(task);
    if (goes_back)
        hx_task_complete(worker->options.completions, task);
    worker->last_event = hx_now();
}

static void *work(void *argument) {
    hx_worker *worker = argument;
    prctl(PR_SET_TIMERSLACK, 1000L); /* in ns; the usual 50 us would be a large part of a nap */
    while (!worker->quitting) {
        for (int count = worker->inbox.count; count > 0; count--)
            take_task(worker, hx_task_queue_pop(&worker->inbox, 0));
        if (worker->admission_due || (worker->next_admission > 0 && hx_now() >= worker->next_admission))
            hx_worker_admit(worker);
        const bool moved = serve(worker);
        hx_worker_publish_suspects(worker, NULL, 0, 0);
        const double now = hx_now();
        const bool failed = worker->failure.status != HX_OK;
        if (moved && !failed) {
            worker->last_event = now;
            worker->last_progress = now;
        }
        if ((moved && !failed) || worker->admission_due || worker->quitting)
            continue;
        const double seconds = rest_seconds(worker, now);
        if (seconds >= idle_nap_seconds)
            hx_worker_close_idle_contexts(worker, now);
        hx_task *task = hx_task_queue_pop(&worker->inbox, seconds);
        if (task)
            take_task(worker, task);
        else if (seconds == 0)
            sched_yield();
    }
    return NULL;
}

/* ---- From the loop ---- */

static void on_wake(hx_task *task) {
    hx_worker *worker = HX_CONTAINER(task, hx_worker, wake);
    worker->admission_due = true;
    worker->wake_pending = false;
}

static void on_quit(hx_task *task) {
    HX_CONTAINER(task, hx_worker, quit)->quitting = true;
}

hx_status hx_worker_start(const hx_worker_options *options, hx_worker **worker, hx_error *error) {
    hx_worker *started = calloc(1, sizeof *started);
    if (!started)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a worker");
    started->options = *options;
    started->is_gpu = strcmp(hx_device_describe(options->device)->name, "cpu") != 0;
    started->wake.work = on_wake;
    started->quit.work = on_quit;
    started->last_progress = hx_now();
    started->first_awaited_since = started->second_awaited_since = INFINITY;
    TAILQ_INIT(&started->waiting);
    TAILQ_INIT(&started->residents);
    hx_task_queue_init(&started->inbox);
    if (pthread_create(&started->thread, NULL, work, started) != 0) {
        hx_task_queue_destroy(&started->inbox);
        free(started);
        return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start a worker's thread");
    }
    *worker = started;
    return HX_OK;
}

void hx_worker_stop(hx_worker *worker) {
    if (!worker)
        return;
    hx_task_queue_push(&worker->inbox, &worker->quit);
    pthread_join(worker->thread, NULL);
    hx_task_queue_destroy(&worker->inbox);
    free(worker->batch);
    free(worker->batch_replicas);
    free(worker);
}

void hx_worker_configure(hx_worker *worker, const hx_config *config) {
    const int cores = config->threads > 0 ? (int)config->threads : (int)uv_available_parallelism();
    worker->threads = worker->is_gpu ? 1 : cores;
    worker->limit_seconds = config->is_private ? INFINITY : config->step_seconds;
    worker->wait_seconds = config->is_private ? INFINITY : config->wait_seconds;
}

void hx_worker_submit(hx_activity *activity) {
    activity->task.work = enqueue;
    activity->work.kind = HX_WORK_END;
    activity->outcome.status = HX_OK;
    hx_worker_send(activity->resident->worker, &activity->task);
}

void hx_worker_send(hx_worker *worker, hx_task *task) {
    hx_task_send(worker->options.completions, &worker->inbox, task);
}

void hx_worker_wake(hx_worker *worker) {
    if (!atomic_exchange(&worker->wake_pending, true))
        hx_task_queue_push(&worker->inbox, &worker->wake);
}

void hx_worker_wind_down(hx_worker *worker) {
    worker->winding_down = true;
    hx_worker_wake(worker);
}

hx_worker_figures hx_worker_describe(hx_worker *worker) {
    return (hx_worker_figures){
        .bytes_in_use = worker->bytes_in_use,
        .systems = worker->system_count,
        .replicas = worker->replica_count,
        .busy_seconds = worker->busy_seconds,
        .stalled_seconds = hx_now() - fmin(worker->last_progress, worker->first_awaited_since),
        .excused_seconds = worker->excused_seconds,
        .second_awaited_since = worker->second_awaited_since,
    };
}
