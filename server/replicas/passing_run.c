#include "replicas/passing_run.h"

#include "scheduler/activity_cost.h"

static hx_passing_run *passing_of(hx_activity *activity) {
    return HX_CONTAINER(activity, hx_passing_run, activity);
}

static hx_status begin(hx_activity *activity, hx_error *error) {
    hx_passing_run *passing = passing_of(activity);
    return hx_run_open(activity->context, passing->spec, &passing->start, &passing->run, error);
}

static hx_status next(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_passing_run *passing = passing_of(activity);
    if (hx_activity_must_stop(activity))
        return hx_fail(error, HX_CANCELLED, "the server is stopping");
    if (passing->replica_set->withdrawn)
        return hx_fail(error, HX_CANCELLED, "the ladder was freed meanwhile");
    HX_TRY(hx_run_next(passing->run, work, error));
    hx_run_output output;
    if (!hx_run_take_output(passing->run, &output))
        return HX_OK;
    passing->samples = output.samples;
    output.samples = (hx_samples){0};
    hx_run_output_close(&output);
    const hx_status status = hx_run_outcome(passing->run, error);
    if (status != HX_OK)
        passing->failed_state = hx_run_describe(passing->run).failed_state;
    return status;
}

static hx_status queue(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    (void)count;
    return hx_run_queue(passing_of(members[0])->run, members[0]->part, amount, error);
}

static void stepped(hx_activity *activity, int32_t steps) {
    hx_run_stepped(passing_of(activity)->run, steps);
}

static void end(hx_activity *activity) {
    hx_run_close(passing_of(activity)->run);
}

void hx_passing_run_submit(hx_passing_run *passing, void (*done)(hx_task *)) {
    static const hx_activity_type type = {.begin = begin, .next = next, .queue = queue, .stepped = stepped, .end = end};
    hx_activity *activity = &passing->activity;
    passing->failed_state = -1;
    activity->task.done = done;
    activity->type = &type;
    activity->resident = passing->replica_set->resident;
    activity->share = &passing->replica_set->owner->shares[passing->replica_set->device_index];
    activity->is_run = true;
    hx_activity_describe_run(activity, passing->spec, &passing->start);
    hx_worker_submit(activity);
}
