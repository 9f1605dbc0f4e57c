#include "jobs/job.h"

#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>

static const double retry_seconds = 1;

static void on_async_call_done(hx_task *task) {
    hx_job *job = hx_job_of(task);
    job->has_returned = true;
    job->advance(job);
}

static void prepare_async_call(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    job->is_busy = true;
    job->error.status = HX_OK;
    job->on_return = on_return;
    job->async_call = (hx_task){.work = work, .done = on_async_call_done};
}

void hx_job_to_store(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    prepare_async_call(job, work, on_return);
    job->is_with_helper = false;
    hx_service_to_store(job->service, &job->async_call);
}

static void send_to_pool(hx_user_queue *user_queue, hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    prepare_async_call(job, work, on_return);
    job->is_with_helper = true;
    hx_user_queue_send(user_queue, &job->async_call);
}

void hx_job_to_helper(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    send_to_pool(&job->owner->helper_queue, job, work, on_return);
}

void hx_job_to_analysis_pool(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    send_to_pool(&job->owner->analysis_queue, job, work, on_return);
}

void hx_job_retry_later(hx_job *job) {
    if (job->retry_cause.status == HX_OK)
        hx_warn("job %" PRId64 " waits: %s", job->record.id, job->error.message);
    job->retry_cause = job->error;
    job->retry_at = hx_now() + retry_seconds;
}

void hx_job_handle_error(hx_job *job) {
    const hx_status status = job->error.status;
    if (status == HX_STORAGE_FAILED || status == HX_OUT_OF_MEMORY || status == HX_NO_DEVICE)
        hx_job_retry_later(job);
    else if (status != HX_CANCELLED)
        job->failure = job->error;
}

void hx_job_accept(hx_job *job, const hx_job_record *now) {
    if (now->retries > job->record.retries)
        hx_log("job %" PRId64 ": replicas went back after a fault, %" PRId64 " times so far", now->id, now->retries);
    if (now->status != job->record.status)
        hx_log("job %" PRId64 " is %s%s%s", now->id, hx_job_status_name(now->status), now->error_code[0] ? ": " : "",
               now->error_message);
    job->record = *now;
    job->retry_cause.status = job->failure.status = HX_OK;
}

void hx_job_save_draft(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_store_update_job(job->service->store, &job->draft, &job->error);
}

bool hx_job_needs_review(const hx_job *job) {
    return job->record.stage_iterations > 0 && job->record.samples >= job->record.stage_iterations;
}
