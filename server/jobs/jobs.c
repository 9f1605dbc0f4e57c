#include "jobs/jobs.h"

#include "base/clock.h"
#include "base/log.h"
#include "jobs/hangs.h"
#include "jobs/job_lists.h"
#include "jobs/job_run.h"
#include "jobs/reload.h"
#include "jobs/respacing.h"
#include "jobs/review.h"
#include "service/footprint.h"
#include "service/users.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How long a command waits for the job's run to stop. */
static const double stopping_grace_seconds = 0.5;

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

static void advance_and_start_others(hx_job *job) {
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
        hx_job *job = hx_job_create(service, records[i].id, advance_and_start_others);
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
    hx_job *job =
        hx_job_find(service, record->id) ? NULL : hx_job_create(service, record->id, advance_and_start_others);
    if (!job || adopt_record(job, record, &job->error) != HX_OK)
        return;
    /* One that needs a pilot or a scout gets its setup from the store, as it does again afterwards. */
    if (TAILQ_EMPTY(&job->owner->job_queue.ready) && may_start(job) && !hx_has_even_spacing(&setup->options) &&
        !hx_enhancement_needs_scout(setup->enhancement)) {
        job->prepared_from = hx_now();
        job->setup = *setup;
        *setup = (hx_run_setup){0};
        hx_job_start(job);
    }
    advance_and_start_others(job);
}

hx_status hx_jobs_command(hx_service *service, int64_t id, hx_command *command, hx_error *error) {
    hx_job *job = hx_job_find(service, id);
    if (!job && !(job = hx_job_create(service, id, advance_and_start_others)))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
    command->arrived = hx_now();
    STAILQ_INSERT_TAIL(&job->commands, command, link);
    advance(job);
    return HX_OK;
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
