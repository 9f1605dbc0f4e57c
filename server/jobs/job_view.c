#include "jobs/job_view.h"

#include "base/clock.h"
#include "service/footprint.h"

static hx_step_timings add_profile(hx_step_timings timings, const hx_run_progress *run) {
    timings.steps += run->profiled_steps;
    for (int phase = 0; run->profiled_steps > 0 && phase < HX_PHASES; phase++)
        timings.microseconds[phase] += (run->profile.microseconds[phase] - timings.microseconds[phase]) *
                                       (double)run->profiled_steps / (double)timings.steps;
    return timings;
}

void hx_job_note_progress(const hx_job *job, const hx_runner_progress *progress, hx_job_record *record) {
    const hx_device_info *info = hx_device_describe(job->service->devices[job->runner->device_index].device);
    HX_COPY_TEXT(record->device, info->name);
    HX_COPY_TEXT(record->model, info->model);
    if (progress->begun == 0)
        return;
    if (record->status == HX_JOB_QUEUED)
        record->preparation_seconds += progress->begun - job->prepared_from;
    if (record->started == 0)
        record->started = hx_clock_time() - (hx_now() - progress->begun);
    if (!job->is_overruled)
        record->status = HX_JOB_RUNNING;
    HX_COPY_TEXT(record->phase, hx_run_phase_name(progress->run.phase));
    record->device_seconds = job->earlier_device_seconds + progress->device_seconds;
    if (progress->run.phase == HX_PHASE_SCOUTING) {
        record->scouting_seconds = job->earlier_scouting_seconds + hx_now() - progress->begun;
        return;
    }
    record->steps = progress->run.steps;
    record->minimization_seconds = progress->run.seconds.minimization;
    record->equilibration_seconds = progress->run.seconds.equilibration;
    record->sampling_seconds = progress->run.seconds.sampling;
    record->exchange_seconds = progress->run.seconds.exchange;
    record->step_timings = add_profile(job->earlier_step_timings, &progress->run);
    record->counters = progress->run.counters;
    record->replica_bytes = (int64_t)progress->replica_bytes;
}

static const char *reason_to_wait(const hx_job *job) {
    if (job->retry_cause.status != HX_OK)
        return job->retry_cause.message;
    if (job->record.status == HX_JOB_PAUSED)
        return "paused on request";
    if (job->runner && job->runner->activity.crowded_out)
        return "waiting for memory on the device";
    if (job->runner || job->is_busy)
        return hx_job_needs_review(job) ? "its error bar is being checked" : "being prepared";
    if (!hx_user_has_room_for_run(job->owner, &job->record))
        return "waiting for room in its owner's share of the host's memory (host_bytes)";
    return job->service->is_stopping ? "the server is stopping" : "waiting for its owner's other jobs";
}

void hx_job_describe(hx_job *job, hx_job_view *view) {
    view->record = job->record;
    if (job->runner && !job->is_overruled) {
        const hx_runner_progress progress = hx_runner_describe(job->runner);
        hx_job_note_progress(job, &progress, &view->record);
    }
    if (job->retry_cause.status == HX_STORAGE_FAILED && !hx_job_status_is_final(view->record.status))
        view->record.status = HX_JOB_PAUSED;
    const bool waits = view->record.status == HX_JOB_QUEUED || view->record.status == HX_JOB_PAUSED;
    HX_COPY_TEXT(view->reason, waits ? reason_to_wait(job) : "");
    HX_COPY_TEXT(view->reason_field, waits && job->retry_cause.status != HX_OK ? job->retry_cause.field : "");
}
