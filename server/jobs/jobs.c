/* Jobs in memory, and what each does next. */
#include "base/clock.h"
#include "jobs/job_private.h"
#include "service/footprint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const double retry_seconds = 1;
/* How long a command waits for the job's run to stop. */
static const double stopping_grace_seconds = 0.5;

/* ---- Async calls ---- */

static void on_async_call_done(hx_task *task) {
    hx_job *job = hx_job_of(task);
    job->has_returned = true;
    hx_job_advance(job);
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

static void send_along(hx_user_queue *user_queue, hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    prepare_async_call(job, work, on_return);
    job->is_with_helper = true;
    hx_user_queue_send(user_queue, &job->async_call);
}

void hx_job_to_helper(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    send_along(&job->owner->helper_queue, job, work, on_return);
}

void hx_job_to_analysis_pool(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    send_along(&job->owner->analysis_queue, job, work, on_return);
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

/* ---- The state machine ---- */

static hx_status adopt_record(hx_job *job, const hx_job_record *record, hx_error *error) {
    job->owner = hx_service_user(job->service, record->owner);
    job->record = *record;
    if (record->status == HX_JOB_RUNNING)
        job->record.status = HX_JOB_QUEUED;
    return job->owner ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
}

static void read_record(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_store_read_job(job->service->store, job->draft.id, &job->draft, &job->error);
}

static void on_record_read(hx_job *job) {
    if (job->error.status != HX_OK || adopt_record(job, &job->draft, &job->error) != HX_OK)
        hx_job_refuse_commands(job, &job->error);
}

static bool may_retry(const hx_job *job) {
    return job->retry_cause.status == HX_OK || hx_now() >= job->retry_at;
}

/* A run that stops in time has its last samples stored before the answer. */
static bool must_apply_command_now(const hx_job *job) {
    const hx_command *command = STAILQ_FIRST(&job->commands);
    if (command->kind == HX_COMMAND_DELETE)
        return false;
    return !job->runner || (!job->has_ended && hx_now() >= command->arrived + stopping_grace_seconds);
}

static void finish_async_call(hx_job *job) {
    job->is_busy = job->has_returned = false;
    if (job->is_with_helper && job->is_overruled)
        hx_fail(&job->error, HX_CANCELLED, "the job was changed meanwhile");
    job->is_overruled &= !job->is_with_helper;
    job->on_return(job);
}

/* Starts the job's next async call, if it has one. False if there is no more need to keep the job in memory. */
static bool act(hx_job *job) {
    const hx_service *service = job->service;
    if (job->has_returned && !job->is_storing_command)
        finish_async_call(job);
    if (job->is_storing_command || (job->is_busy && !job->is_with_helper))
        return true;
    if (!job->owner && !STAILQ_EMPTY(&job->commands)) {
        job->draft = job->record;
        hx_job_to_store(job, read_record, on_record_read);
        return true;
    }
    const bool has_command = job->owner && hx_job_screen_commands(job);
    const bool may_write = may_retry(job) || has_command || service->is_stopping;
    if (job->is_busy) {
        if (job->is_overruled || service->is_stopping)
            hx_job_interrupt_review(job);
        if (has_command && must_apply_command_now(job))
            hx_job_apply_command(job);
    } else if (job->hang != HX_NOT_HUNG) {
        hx_job_store_hang(job);
    } else if (job->yield) {
        if (may_write)
            hx_job_commit_periodic(job);
    } else if (job->runner && job->has_ended) {
        if (may_write)
            hx_job_conclude(job);
    } else if (job->runner && has_command) {
        hx_job_stop_run(job);
        if (must_apply_command_now(job))
            hx_job_apply_command(job);
    } else if (has_command) {
        hx_job_apply_command(job);
    } else if (job->runner ? job->has_begun && !job->is_overruled && job->record.status == HX_JOB_QUEUED
                           : job->failure.status != HX_OK) {
        if (may_retry(job) && !service->is_stopping)
            hx_job_save_changes(job);
    } else {
        return job->runner || (job->owner && !hx_job_status_is_final(job->record.status));
    }
    return true;
}

static hx_jobs *list_for(hx_job *job) {
    const bool is_idle =
        job->owner && !job->runner && !job->is_busy && !job->is_storing_command && job->failure.status == HX_OK;
    if (is_idle && job->record.status == HX_JOB_QUEUED && may_retry(job))
        return &job->owner->job_queue.ready;
    return is_idle && job->record.status == HX_JOB_PAUSED ? NULL : &job->service->job_lists.active;
}

static void advance(hx_job *job) {
    hx_service *service = job->service;
    const int64_t id = job->id;
    if (act(job)) {
        hx_job_move_to(job, list_for(job));
        return;
    }
    hx_job_forget(job);
    service->listener.job_ended(service->listener.context, id);
}

/* A user's jobs are read back one at a time, so that those of one System parse it once. */
static bool may_start(const hx_job *job) {
    const hx_service *service = job->service;
    const hx_user *owner = job->owner;
    return !service->is_stopping && !owner->job_queue.is_reloading &&
           owner->used.running_jobs < service->config->limits.running_jobs * service->device_count &&
           hx_user_has_room_for_run(owner, &job->record);
}

static void start_what_may(hx_service *service) {
    hx_user *user = NULL;
    LIST_FOREACH(user, &service->users, link) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the list's head. */
        for (hx_job *job; (job = TAILQ_FIRST(&user->job_queue.ready)) && may_start(job);) {
            job->prepared_from = hx_now();
            if (hx_job_needs_review(job))
                hx_job_review(job);
            else
                hx_job_reload(job);
            advance(job);
        }
    }
}

void hx_job_advance(hx_job *job) {
    hx_service *service = job->service;
    advance(job);
    start_what_may(service);
}

void hx_jobs_advance(hx_service *service) {
    for (hx_job *job = TAILQ_FIRST(&service->job_lists.active), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        advance(job);
    }
    start_what_may(service);
}

/* ---- For the service and its clients ---- */

hx_status hx_jobs_take_up(hx_service *service, hx_error *error) {
    hx_job_record *records = NULL;
    size_t count = 0;
    hx_status status = hx_store_unfinished_jobs(service->store, &records, &count, error);
    for (size_t i = 0; status == HX_OK && i < count; i++) {
        hx_job *job = hx_job_create(service, records[i].id);
        if (service->config->starts_paused)
            records[i].status = HX_JOB_PAUSED;
        status = job ? adopt_record(job, &records[i], error) : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
    }
    free(records);
    if (count > 0)
        hx_log("unfinished jobs: %zu", count);
    return status;
}

void hx_jobs_add(hx_service *service, const hx_job_record *record, hx_run_setup *setup) {
    hx_log("job %" PRId64 " is submitted by %s", record->id, record->owner);
    /* A command may have come first, and then finds the job in the store. So does a restart, if memory ran out. */
    hx_job *job = hx_job_find(service, record->id) ? NULL : hx_job_create(service, record->id);
    if (!job || adopt_record(job, record, &job->error) != HX_OK)
        return;
    if (TAILQ_EMPTY(&job->owner->job_queue.ready) && may_start(job)) {
        job->prepared_from = hx_now();
        job->setup = *setup;
        *setup = (hx_run_setup){0};
        hx_job_start(job);
    }
    advance(job);
}

hx_status hx_jobs_command(hx_service *service, int64_t id, hx_command *command, hx_error *error) {
    hx_job *job = hx_job_find(service, id);
    if (!job && !(job = hx_job_create(service, id)))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
    command->arrived = hx_now();
    STAILQ_INSERT_TAIL(&job->commands, command, link);
    advance(job);
    return HX_OK;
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
}

bool hx_jobs_view(hx_service *service, int64_t id, hx_job_view *view) {
    hx_job *job = hx_job_find(service, id);
    if (job && job->owner)
        hx_job_describe(job, view);
    return job && job->owner;
}

const char *hx_jobs_storage_error(const hx_service *service) {
    const hx_job *job = NULL;
    TAILQ_FOREACH(job, &service->job_lists.active, link)
        if (job->retry_cause.status == HX_STORAGE_FAILED)
            return job->retry_cause.message;
    return NULL;
}
