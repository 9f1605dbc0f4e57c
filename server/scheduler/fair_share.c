#include "scheduler/fair_share.h"

#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

#include <math.h>

/* How far a user's device time may run ahead of the user who has had least. */
static const double window_seconds = 0.020;
/* Energies are usually quick, and a client or a run is waiting for them, so their window is wider. */
static const double energies_window_seconds = 0.250;

void hx_worker_charge(hx_worker *worker, double now) {
    const double seconds = now - worker->charged_until;
    worker->charged_until = now;
    int busy = 0;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        busy += resident->slice_count > 0;
    if (busy == 0)
        return;
    worker->busy_seconds = worker->busy_seconds + seconds;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->slice_count > 0)
            resident->slices[resident->first_slice].charged_seconds += seconds / busy;
}

void hx_worker_survey(hx_worker *worker) {
    hx_worker_choose_isolated_run(worker);
    double least = INFINITY;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const hx_activity *activity = NULL;
        TAILQ_FOREACH(activity, &resident->activities, link) {
            if (hx_activity_is_held(activity))
                continue;
            /* A user who has been idle may lag the others by one window at most, so idle time builds up no credit. */
            activity->share->seconds = fmax(activity->share->seconds, worker->floor_seconds - window_seconds);
            least = fmin(least, activity->share->seconds);
        }
    }
    if (isfinite(least))
        worker->floor_seconds = fmax(worker->floor_seconds, least);
}

bool hx_activity_may_work(const hx_activity *activity, hx_work_kind kind) {
    const double window = kind == HX_WORK_ENERGIES ? energies_window_seconds : window_seconds;
    return activity->work.kind == kind && !hx_activity_is_held(activity) &&
           activity->share->seconds <= activity->resident->worker->floor_seconds + window;
}
