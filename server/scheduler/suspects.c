#include "scheduler/suspects.h"

#include "base/clock.h"
#include "scheduler/worker_state.h"

#include <math.h>

/* Work may take this many times its estimate before any of its time counts as a hang. */
static const double excused_factor = 4;
/* The CPU has done all its work when a call returns, so a mark that it has not reached by this time is never reached.
 */
static const double cpu_mark_seconds = 0.5;

static bool has_work_on_device(const hx_activity *activity) {
    for (int i = 0; i < HX_SLICES_IN_FLIGHT; i++)
        if (activity->portions[i] > 0)
            return true;
    return activity->work.kind == HX_WORK_WAIT;
}

static void blame(hx_worker *worker, hx_activity *caller) {
    int involved = caller != NULL;
    hx_activity *last = caller;
    if (caller)
        caller->on_failed_device = true;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        hx_activity *activity = NULL;
        involved += resident->opening;
        TAILQ_FOREACH(activity, &resident->activities, link) {
            if (activity != caller && has_work_on_device(activity)) {
                activity->on_failed_device = true;
                involved++;
                last = activity;
            }
        }
    }
    if (involved == 1 && last)
        last->alone = true;
}

static void on_failure_noticed(hx_task *task) {
    hx_worker *worker = HX_CONTAINER(task, hx_worker, failure_notice);
    worker->options.on_failure(worker->options.context, &worker->failure);
}

void hx_worker_note_error(hx_worker *worker, hx_activity *caller, const hx_error *error) {
    if (error->status != HX_DEVICE_FAILED || worker->failure.status != HX_OK)
        return;
    worker->failure = *error;
    worker->admission_due = true;
    blame(worker, caller);
    worker->failure_notice.done = on_failure_noticed;
    hx_task_defer(worker->options.completions, &worker->failure_notice);
}

/* ---- Hangs ---- */

/* Whether the device is working for the activity now. Only the oldest slice counts: later ones wait behind it. */
static bool is_awaited(const hx_activity *activity) {
    const hx_resident *resident = activity->resident;
    return activity->work.kind == HX_WORK_WAIT ||
           (resident->slice_count > 0 && activity->portions[resident->first_slice] > 0);
}

static void publish_suspect(hx_activity *activity, double since, double earliest[2]) {
    if (activity->awaited_since != since)
        activity->awaited_since = since;
    if (since > 0) {
        earliest[1] = fmin(earliest[1], fmax(earliest[0], since));
        earliest[0] = fmin(earliest[0], since);
    }
}

void hx_worker_publish_suspects(hx_worker *worker, hx_activity *const *callers, int count, double seconds) {
    const double now = hx_now();
    const bool blames_callers_alone = !worker->is_gpu && count > 0;
    double earliest[2] = {INFINITY, INFINITY};
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        hx_activity *activity = NULL;
        TAILQ_FOREACH(activity, &resident->activities, link) {
            activity->work_since = !is_awaited(activity) ? 0 : activity->work_since > 0 ? activity->work_since : now;
            const bool is_hidden = blames_callers_alone && now - activity->work_since < cpu_mark_seconds;
            publish_suspect(activity, is_hidden ? 0 : activity->work_since, earliest);
        }
        for (int age = 0; age < resident->slice_count; age++)
            seconds += resident->slices[(resident->first_slice + age) % HX_SLICES_IN_FLIGHT].unit_cost;
    }
    for (int i = 0; i < count; i++)
        if (callers[i]->awaited_since == 0)
            publish_suspect(callers[i], now, earliest);
    worker->first_awaited_since = earliest[0];
    worker->second_awaited_since = earliest[1];
    worker->excused_seconds = excused_factor * seconds;
}

/* ---- After the restart ---- */

static const hx_activity *first_suspect(const hx_activity_list *list) {
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, list, link)
        if (activity->suspect && !activity->held && !activity->crowded_out)
            break;
    return activity;
}

static bool have_other_runs_work(const hx_worker *worker, const hx_activity *isolated_run) {
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const hx_activity *activity = NULL;
        TAILQ_FOREACH(activity, &resident->activities, link)
            if (activity->is_run && activity != isolated_run && has_work_on_device(activity))
                return true;
    }
    return false;
}

void hx_worker_choose_isolated_run(hx_worker *worker) {
    const hx_activity *isolated_run = NULL;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        isolated_run = isolated_run ? isolated_run : first_suspect(&resident->activities);
    isolated_run = isolated_run ? isolated_run : first_suspect(&worker->waiting);
    const bool waits = isolated_run && have_other_runs_work(worker, isolated_run);
    worker->admission_due |= isolated_run != worker->isolated_run || waits != worker->isolated_run_waits;
    worker->isolated_run = isolated_run;
    worker->isolated_run_waits = waits;
}
