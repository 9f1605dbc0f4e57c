#include "scheduler/slices.h"

#include "base/clock.h"
#include "scheduler/fair_share.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

int hx_resident_slice_slot(const hx_resident *resident, int age) {
    return (resident->first_slice + age) % HX_SLICES_IN_FLIGHT;
}

double hx_resident_backlog_seconds(const hx_resident *resident) {
    double seconds = 0;
    for (int age = 0; age < resident->slice_count; age++)
        seconds += resident->slices[hx_resident_slice_slot(resident, age)].expected_seconds;
    return seconds;
}

double hx_resident_next_finish(const hx_resident *resident) {
    const hx_slice *slice = &resident->slices[resident->first_slice];
    return slice->started + slice->expected_seconds;
}

static void retire_first(hx_resident *resident, double now) {
    const int slot = resident->first_slice;
    const hx_slice *slice = &resident->slices[slot];
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link) {
        const double seconds = activity->portions[slot] * slice->charged_seconds;
        activity->device_seconds = activity->device_seconds + seconds;
        activity->share->seconds += seconds;
        if (activity->portions[slot] > 0 && now - slice->started > slice->amount * resident->worker->limit_seconds)
            activity->part_to_recheck = activity->part;
        if (activity->work_since > 0)
            activity->work_since = now;
        activity->portions[slot] = 0;
    }
    hx_pace_learn(&resident->paces, slice, now);
    resident->first_slice = hx_resident_slice_slot(resident, 1);
    resident->slice_count--;
    resident->slices[resident->first_slice].started = now;
}

bool hx_resident_retire_slices(hx_resident *resident) {
    const int before = resident->slice_count;
    while (resident->slice_count > 0) {
        hx_error error;
        bool reached = true;
        if (hx_context_poll(resident->context, resident->slices[resident->first_slice].mark, &reached, &error) != HX_OK)
            hx_worker_note_error(resident->worker, NULL, &error);
        else if (!reached)
            break;
        const double now = hx_now();
        hx_worker_charge(resident->worker, now);
        retire_first(resident, now);
    }
    return resident->slice_count < before;
}
