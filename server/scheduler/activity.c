#include "scheduler/activity.h"

#include "scheduler/worker_state.h"

bool hx_activity_must_stop(const hx_activity *activity) {
    return activity->stop || activity->is_displaced || activity->resident->worker->winding_down;
}

bool hx_activity_is_held(const hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    const bool gives_way =
        activity->is_run && worker->isolated_run && (worker->isolated_run != activity || worker->isolated_run_waits);
    return (activity->held || gives_way) && !hx_activity_must_stop(activity);
}

bool hx_activity_needs(const hx_activity *activity, const hx_evictable *evictable) {
    return activity && (activity->evictables[0] == evictable || activity->evictables[1] == evictable);
}

void hx_activity_return(hx_activity *activity) {
    hx_task_complete(activity->resident->worker->options.completions, &activity->task);
}
