/* Jobs in memory, and what each does next. */
#include "jobs/job_private.h"
#include "model/support/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const double retry_seconds = 1;

/* ---- Errands ---- */

static void on_errand_done(hx_task *task) {
    hx_job *job = hx_job_of(task);
    job->is_busy = false;
    job->on_return(job);
    hx_job_advance(job);
}

static void prepare_errand(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    job->is_busy = true;
    job->error.status = HX_OK;
    job->on_return = on_return;
    job->errand = (hx_task){.work = work, .done = on_errand_done};
}

void hx_job_to_store(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    prepare_errand(job, work, on_return);
    hx_service_to_store(job->service, &job->errand);
}

void hx_job_to_helper(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *)) {
    prepare_errand(job, work, on_return);
    hx_lane_send(&job->owner->lane, &job->errand);
}

void hx_job_set_back(hx_job *job) {
    if (job->setback.status == HX_OK)
        hx_warn("job %" PRId64 " waits: %s", job->record.id, job->error.message);
    job->setback = job->error;
    job->retry_at = hx_now() + retry_seconds;
}

void hx_job_suffer(hx_job *job) {
    const hx_status status = job->error.status;
    if (status == HX_STORAGE_FAILED || status == HX_OUT_OF_MEMORY || status == HX_NO_DEVICE)
        hx_job_set_back(job);
    else
        job->failure = job->error;
}

void hx_job_accept_draft(hx_job *job) {
    const hx_job_record *now = &job->draft;
    if (now->retries > job->record.retries)
        hx_log("job %" PRId64 ": replicas went back after a fault, %" PRId64 " times so far", now->id, now->retries);
    if (now->status != job->record.status)
        hx_log("job %" PRId64 " is %s%s%s", now->id, hx_job_status_name(now->status), now->error_code[0] ? ": " : "",
               now->error_message);
    job->record = job->draft;
    job->setback.status = job->failure.status = HX_OK;
}

/* ---- The state machine ---- */

static hx_job *find(hx_service *service, int64_t id) {
    hx_job *job = NULL;
    TAILQ_FOREACH(job, &service->jobs, link)
        if (job->record.id == id)
            break;
    return job;
}

static hx_job *create(hx_service *service, int64_t id) {
    hx_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->service = service;
    job->record.id = id;
    STAILQ_INIT(&job->commands);
    hx_job *before = TAILQ_LAST(&service->jobs, hx_job_list);
    while (before && before->record.id > id)
        before = TAILQ_PREV(before, hx_job_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&service->jobs, before, job, link);
    else
        TAILQ_INSERT_HEAD(&service->jobs, job, link);
    return job;
}

static void forget(hx_job *job) {
    TAILQ_REMOVE(&job->service->jobs, job, link);
    if (job->runner)
        hx_job_leave_device(job);
    hx_run_setup_close(&job->setup);
    free(job);
}

static hx_status adopt_record(hx_job *job, const hx_job_record *record, hx_error *error) {
    job->owner = hx_service_user(job->service, record->owner);
    job->record = *record;
    if (record->status == HX_JOB_RUNNING)
        job->record.status = HX_JOB_QUEUED;
    return job->owner ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
}

static void read_record(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
    hx_store_read_job(job->service->store, job->draft.id, &job->draft, &job->error);
}

static void on_record_read(hx_job *job) {
    if (job->error.status != HX_OK || adopt_record(job, &job->draft, &job->error) != HX_OK)
        hx_job_refuse_commands(job, &job->error);
}

static bool may_retry(const hx_job *job) {
    return job->setback.status == HX_OK || hx_now() >= job->retry_at;
}

static void advance(hx_job *job) {
    hx_service *service = job->service;
    if (job->is_busy)
        return;
    if (!job->owner && !STAILQ_EMPTY(&job->commands)) {
        job->draft = job->record;
        hx_job_to_store(job, read_record, on_record_read);
        return;
    }
    const bool has_command = job->owner && hx_job_screen_commands(job);
    const bool may_write = may_retry(job) || has_command || service->is_stopping;
    if (job->yield) {
        if (may_write)
            hx_job_commit_periodic(job);
    } else if (job->runner && job->has_ended) {
        if (may_write)
            hx_job_conclude(job);
    } else if (job->runner && has_command) {
        hx_job_stop_run(job);
    } else if (has_command) {
        hx_job_obey(job);
    } else if (job->runner ? job->has_begun && job->record.status == HX_JOB_QUEUED : job->failure.status != HX_OK) {
        if (may_retry(job) && !service->is_stopping)
            hx_job_save_changes(job);
    } else if (!job->owner || hx_job_status_is_final(job->record.status)) {
        const int64_t id = job->record.id;
        forget(job);
        service->listener.job_ended(service->listener.context, id);
    }
}

static bool may_start(const hx_job *job) {
    const hx_service *service = job->service;
    return job->owner && job->record.status == HX_JOB_QUEUED && !job->runner && !job->is_busy &&
           !service->is_stopping && job->failure.status == HX_OK && may_retry(job) &&
           job->owner->used.running_jobs < service->config->limits.running_jobs * service->station_count;
}

/* Jobs are read back one at a time, so that those of one System parse it once. */
static void start_what_may(hx_service *service) {
    while (!service->is_loading_job) {
        hx_job *best = NULL;
        hx_job *job = NULL;
        /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the list's head. */
        TAILQ_FOREACH(job, &service->jobs, link)
            if (may_start(job) && (!best || job->owner->used.running_jobs < best->owner->used.running_jobs))
                best = job;
        /* NOLINTEND(clang-analyzer-unix.Malloc) */
        if (!best)
            return;
        best->prepared_from = hx_now();
        if (hx_job_needs_review(best))
            hx_job_review(best);
        else
            hx_job_reload(best);
    }
}

void hx_job_advance(hx_job *job) {
    hx_service *service = job->service;
    advance(job);
    start_what_may(service);
}

void hx_jobs_advance(hx_service *service) {
    for (hx_job *job = TAILQ_FIRST(&service->jobs), *next; job; job = next) {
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
        hx_job *job = create(service, records[i].id);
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
    hx_job *job = find(service, record->id) ? NULL : create(service, record->id);
    if (!job || adopt_record(job, record, &job->error) != HX_OK || !may_start(job))
        return;
    job->prepared_from = hx_now();
    job->setup = *setup;
    *setup = (hx_run_setup){0};
    hx_job_start(job);
}

void hx_jobs_forget(hx_service *service) {
    for (hx_job *job = TAILQ_FIRST(&service->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        forget(job);
    }
}

hx_status hx_jobs_command(hx_service *service, int64_t id, hx_command *command, hx_error *error) {
    hx_job *job = find(service, id);
    if (!job && !(job = create(service, id)))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a job");
    STAILQ_INSERT_TAIL(&job->commands, command, link);
    advance(job);
    return HX_OK;
}

static const char *reason_to_wait(const hx_job *job) {
    if (job->setback.status != HX_OK)
        return job->setback.message;
    if (job->record.status == HX_JOB_PAUSED)
        return "paused on request";
    if (job->runner && job->runner->activity.crowded_out)
        return "waiting for memory on the device";
    if (job->runner || job->is_busy)
        return hx_job_needs_review(job) ? "its error bar is being checked" : "being prepared";
    return job->service->is_stopping ? "the server is stopping" : "waiting for its owner's other jobs";
}

void hx_job_describe(hx_job *job, hx_job_view *view) {
    view->record = job->record;
    if (job->runner) {
        const hx_runner_progress progress = hx_runner_describe(job->runner);
        hx_job_note_progress(job, &progress, &view->record);
    }
    if (job->setback.status == HX_STORAGE_FAILED && !hx_job_status_is_final(view->record.status))
        view->record.status = HX_JOB_PAUSED;
    const bool waits = view->record.status == HX_JOB_QUEUED || view->record.status == HX_JOB_PAUSED;
    HX_COPY_TEXT(view->reason, waits ? reason_to_wait(job) : "");
}

bool hx_jobs_view(hx_service *service, int64_t id, hx_job_view *view) {
    hx_job *job = find(service, id);
    if (job && job->owner)
        hx_job_describe(job, view);
    return job && job->owner;
}

void hx_jobs_visit_unfinished(hx_service *service, void (*visit)(const hx_job_view *, void *), void *context) {
    hx_job *job = NULL;
    TAILQ_FOREACH(job, &service->jobs, link) {
        if (job->owner && !hx_job_status_is_final(job->record.status)) {
            hx_job_view view;
            hx_job_describe(job, &view);
            visit(&view, context);
        }
    }
}

const char *hx_jobs_storage_error(const hx_service *service) {
    const hx_job *job = NULL;
    TAILQ_FOREACH(job, &service->jobs, link)
        if (job->setback.status == HX_STORAGE_FAILED)
            return job->setback.message;
    return NULL;
}
