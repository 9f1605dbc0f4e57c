#include "jobs/hangs.h"

#include "base/clock.h"
#include "base/log.h"

static void blame_jobs(hx_service *service, int device_index, const hx_worker_figures *figures, double seconds) {
    const double long_ago = hx_now() - seconds / 2;
    hx_job *job = NULL;
    TAILQ_FOREACH(job, &service->job_lists.active, link) {
        if (!job->runner || job->has_ended || job->runner->device_index != device_index)
            continue;
        const double since = job->runner->activity.awaited_since;
        if (since > 0 && since < long_ago)
            job->hang = figures->second_awaited_since < long_ago ? HX_HUNG_WITH_OTHERS : HX_HUNG_ALONE;
    }
}

bool hx_jobs_check_for_hangs(hx_service *service, double seconds) {
    for (int i = 0; i < service->device_count && !service->device_failed; i++) {
        const hx_worker_figures figures = hx_worker_describe(service->devices[i].worker);
        if (figures.stalled_seconds - figures.excused_seconds < seconds)
            continue;
        hx_warn("%s hangs: its work has made no progress for %.1f s",
                hx_device_describe(service->devices[i].device)->name, figures.stalled_seconds);
        blame_jobs(service, i, &figures, seconds);
        service->device_failed = true;
        return true;
    }
    return false;
}

static void on_stored(hx_job *job) {
    if (job->error.status != HX_OK) {
        hx_job_retry_later(job);
        return;
    }
    hx_job_accept_draft(job);
    if (job->record.strikes < HX_STRIKES_OF_A_HANG)
        return;
    job->is_overruled = true;
    job->service->listener.job_ended(job->service->listener.context, job->id);
}

void hx_job_store_hang(hx_job *job) {
    hx_job_record *draft = &job->draft;
    *draft = job->record;
    hx_job_note_suspicion(draft, hx_runner_describe(job->runner).run.steps);
    if (job->hang == HX_HUNG_ALONE) {
        hx_error error;
        hx_fail(&error, HX_DEVICE_FAILED, "this job hung the device, and is quarantined: only an admin can resume it");
        draft->strikes = HX_STRIKES_OF_A_HANG;
        if (draft->status != HX_JOB_CANCELLED)
            hx_job_note_failure(draft, &error);
    }
    job->hang = HX_NOT_HUNG;
    hx_job_to_store(job, hx_job_save_draft, on_stored);
}
