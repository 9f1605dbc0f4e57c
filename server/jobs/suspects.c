/* A poisoned device: who was on it when it failed and, after the restart, which suspect runs alone. */
#include "jobs/worker_private.h"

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
    hx_home_defer(worker->options.home, &worker->failure_notice);
}

static const hx_activity *first_suspect(const hx_activity_list *list) {
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, list, link)
        if (activity->suspect && !activity->held && !activity->crowded_out)
            break;
    return activity;
}

static bool have_other_runs_work(const hx_worker *worker, const hx_activity *soloist) {
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const hx_activity *activity = NULL;
        TAILQ_FOREACH(activity, &resident->activities, link)
            if (activity->is_run && activity != soloist && has_work_on_device(activity))
                return true;
    }
    return false;
}

void hx_worker_choose_soloist(hx_worker *worker) {
    const hx_activity *soloist = NULL;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        soloist = soloist ? soloist : first_suspect(&resident->activities);
    soloist = soloist ? soloist : first_suspect(&worker->waiting);
    const bool waits = soloist && have_other_runs_work(worker, soloist);
    worker->admission_due |= soloist != worker->soloist || waits != worker->soloist_waits;
    worker->soloist = soloist;
    worker->soloist_waits = waits;
}
