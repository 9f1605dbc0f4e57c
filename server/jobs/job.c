#include "jobs/job_private.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double retry_seconds = 1;
/* Checkpoints come seldom enough that the disk is busy with one job for this part of the time, at most. */
static const double storage_duty = 0.1;
enum { MOST_STRIKES = 2 };

#define COPY_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

static void advance(hx_job *job);
static void start_what_may(hx_service *service);

/* ---- Errands ---- */

static void on_errand_done(hx_task *task) {
    hx_job *job = hx_job_of(task);
    hx_service *service = job->service;
    job->is_busy = false;
    job->on_return(job);
    advance(job);
    start_what_may(service);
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

static void set_back(hx_job *job) {
    if (job->setback.status == HX_OK)
        hx_warn("job %" PRId64 " waits: %s", job->record.id, job->error.message);
    job->setback = job->error;
    job->retry_at = hx_now() + retry_seconds;
}

void hx_job_suffer(hx_job *job) {
    const hx_status status = job->error.status;
    if (status == HX_STORAGE_FAILED || status == HX_OUT_OF_MEMORY || status == HX_NO_DEVICE)
        set_back(job);
    else
        job->failure = job->error;
}

/* ---- On and off the device ---- */

static hx_worker *worker_of(const hx_job *job) {
    return job->service->stations[job->runner->station].worker;
}

static void on_begun(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, on_begun)->job;
    job->has_begun = true;
    job->runner->next_output = hx_now() + job->service->config->checkpoint_seconds;
    advance(job);
}

static void on_yield(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, on_yield)->job;
    job->yield = &job->runner->periodic;
    advance(job);
}

static void on_ended(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, activity.task)->job;
    hx_service *service = job->service;
    job->has_ended = true;
    service->stations[job->runner->station].load--;
    advance(job);
    start_what_may(service);
}

static hx_status place(hx_job *job, hx_error *error) {
    hx_service *service = job->service;
    const hx_job_record *record = &job->record;
    const hx_placement wishes = {record->wanted_device, record->steps > 0 ? record->model : NULL, job->setup.loaded,
                                 false};
    int station = 0;
    hx_precision precision = HX_PRECISION_DOUBLE;
    hx_resident *resident = NULL;
    HX_TRY(hx_service_place(service, &wishes, &station, error));
    HX_TRY(hx_precision_named(&service->stations[station], record->precision, &precision, error));
    HX_TRY(hx_system_resident(job->setup.loaded, station, precision, &resident, error));
    hx_runner *runner = hx_runner_create(record, &job->setup, &service->home);
    if (!runner)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to start the run");
    runner->job = job;
    runner->station = station;
    runner->on_begun.done = on_begun;
    runner->on_yield.done = on_yield;
    runner->activity.task.done = on_ended;
    runner->activity.resident = resident;
    runner->activity.share = &job->owner->shares[station];
    job->runner = runner;
    return HX_OK;
}

void hx_job_start(hx_job *job) {
    if (place(job, &job->error) != HX_OK) {
        hx_run_setup_close(&job->setup);
        hx_job_suffer(job);
        return;
    }
    job->setback.status = HX_OK;
    job->has_begun = job->has_ended = job->is_discarding = false;
    job->earlier_device_seconds = job->record.device_seconds;
    job->owner->used.running_jobs++;
    job->service->stations[job->runner->station].load++;
    hx_worker_submit(&job->runner->activity);
}

static void leave_device(hx_job *job) {
    hx_runner_free(job->runner);
    job->runner = NULL;
    job->yield = NULL;
    job->owner->used.running_jobs--;
}

/* ---- What the run yields ---- */

static void note_progress(const hx_job *job, const hx_runner_progress *progress, hx_job_record *record) {
    const hx_device_info *info = hx_device_describe(job->service->stations[job->runner->station].device);
    COPY_TEXT(record->device, info->name);
    COPY_TEXT(record->model, info->model);
    if (progress->begun == 0)
        return;
    if (record->status == HX_JOB_QUEUED)
        record->preparation_seconds += progress->begun - job->prepared_from;
    if (record->started == 0)
        record->started = hx_clock_time() - (hx_now() - progress->begun);
    record->status = HX_JOB_RUNNING;
    COPY_TEXT(record->phase, hx_run_phase_name(progress->run.phase));
    record->steps = progress->run.steps;
    record->minimization_seconds = progress->run.seconds.minimization;
    record->equilibration_seconds = progress->run.seconds.equilibration;
    record->sampling_seconds = progress->run.seconds.sampling;
    record->exchange_seconds = progress->run.seconds.exchange;
    record->device_seconds = job->earlier_device_seconds + progress->device_seconds;
    record->replica_bytes = (int64_t)progress->replica_bytes;
}

static void note_failure(hx_job_record *record, const hx_error *error) {
    record->status = HX_JOB_FAILED;
    record->finished = hx_clock_time();
    COPY_TEXT(record->error_code, hx_status_name(error->status));
    COPY_TEXT(record->error_message, error->message);
}

/* A run repeats to the bit, so one that gets well past where the device failed did not cause it. */
static void note_device_failure(const hx_activity *activity, hx_job_record *record) {
    record->status = HX_JOB_QUEUED;
    if (activity->on_failed_device)
        record->suspect_until = record->steps + 2 * record->steps_per_iteration;
    record->strikes += activity->alone;
    if (record->strikes < MOST_STRIKES)
        return;
    hx_error error = activity->outcome;
    hx_error_prefix(&error, "this job has made the device fail twice");
    note_failure(record, &error);
}

static void note_outcome(const hx_activity *activity, hx_job_record *record) {
    if (activity->outcome.status == HX_OK && record->stage_iterations > 0) {
        record->status = HX_JOB_QUEUED;
        COPY_TEXT(record->phase, hx_run_phase_name(HX_PHASE_SAMPLING));
    } else if (activity->outcome.status == HX_OK) {
        record->status = HX_JOB_DONE;
        record->finished = hx_clock_time();
    } else if (activity->outcome.status == HX_CANCELLED) {
        record->status = HX_JOB_QUEUED;
    } else if (activity->outcome.status == HX_DEVICE_FAILED) {
        note_device_failure(activity, record);
    } else {
        note_failure(record, &activity->outcome);
    }
}

static hx_status compute_digest(const hx_checkpoint *checkpoint, hx_job_record *record, hx_error *error) {
    hx_saved_run saved;
    HX_TRY(hx_saved_run_unpack(checkpoint->portable, checkpoint->portable_size, &saved, error));
    hx_saved_run_digest(&saved, record->digest);
    hx_saved_run_close(&saved);
    return HX_OK;
}

static void save_draft(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
    hx_store_update_job(job->service->store, &job->draft, &job->error);
}

static void commit_yield(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
    const hx_run_output *output = job->committing;
    const double start = hx_now();
    if (job->draft.status != HX_JOB_DONE || compute_digest(&output->checkpoint, &job->draft, &job->error) == HX_OK)
        hx_store_commit_output(job->service->store, &job->draft, output, &job->error);
    job->draft.storage_seconds += hx_now() - start;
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

/* Says whether the draft was stored. If not, the run keeps its place but does no work, until it can be. */
static bool settle(hx_job *job) {
    const bool stored = job->error.status == HX_OK;
    if (stored)
        hx_job_accept_draft(job);
    else
        set_back(job);
    if (job->runner && !job->has_ended) {
        job->runner->activity.held = !stored;
        job->runner->activity.suspect = job->record.suspect_until > 0;
        hx_worker_wake(worker_of(job));
    }
    return stored;
}

/* A command or a shutdown cannot wait for room on the disk. The run then goes on from its last checkpoint. */
static bool is_in_a_hurry(hx_job *job) {
    return job->service->is_stopping || hx_job_screen_commands(job);
}

static void on_saved(hx_job *job) {
    settle(job);
}

static void on_periodic_committed(hx_job *job) {
    const double seconds = job->draft.storage_seconds - job->record.storage_seconds;
    const bool stored = settle(job);
    if (!stored && !is_in_a_hurry(job))
        return;
    hx_yield_close(job->yield);
    job->yield = NULL;
    job->is_discarding = !stored;
    if (stored) /* last, since this gives the yield back to the worker */
        job->runner->next_output = hx_now() + fmax(job->service->config->checkpoint_seconds, seconds / storage_duty);
}

static void on_concluded(hx_job *job) {
    if (settle(job) || is_in_a_hurry(job))
        leave_device(job);
    if (!job->runner && job->record.status == HX_JOB_RUNNING)
        job->record.status = HX_JOB_QUEUED;
}

static void commit_periodic(hx_job *job) {
    job->draft = job->record;
    note_progress(job, &job->yield->progress, &job->draft);
    if (job->draft.steps > job->draft.suspect_until)
        job->draft.suspect_until = job->draft.strikes = 0;
    job->committing = &job->yield->output;
    hx_job_to_store(job, commit_yield, on_periodic_committed);
}

static void conclude(hx_job *job) {
    const hx_yield *last = &job->runner->last;
    const bool commits = last->has_output && !job->is_discarding;
    job->draft = job->record;
    note_progress(job, &last->progress, &job->draft);
    note_outcome(&job->runner->activity, &job->draft);
    if (!commits) {
        job->draft.steps = job->record.steps;
        job->draft.status = job->draft.status == HX_JOB_DONE ? HX_JOB_QUEUED : job->draft.status;
    }
    job->committing = &last->output;
    hx_job_to_store(job, commits ? commit_yield : save_draft, on_concluded);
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
        leave_device(job);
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

static void save_changes(hx_job *job) {
    job->draft = job->record;
    if (job->runner) {
        const hx_runner_progress progress = hx_runner_describe(job->runner);
        note_progress(job, &progress, &job->draft);
        job->draft.steps = job->record.steps;
    } else {
        note_failure(&job->draft, &job->failure);
    }
    hx_job_to_store(job, save_draft, on_saved);
}

static bool may_retry(const hx_job *job) {
    return job->setback.status == HX_OK || hx_now() >= job->retry_at;
}

/* Does the next thing that the job needs, which may be to free it. */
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
            commit_periodic(job);
    } else if (job->runner && job->has_ended) {
        if (may_write)
            conclude(job);
    } else if (job->runner && has_command) {
        job->runner->activity.stop = true;
        hx_worker_wake(worker_of(job));
    } else if (has_command) {
        hx_job_obey(job);
    } else if (job->runner ? job->has_begun && job->record.status == HX_JOB_QUEUED : job->failure.status != HX_OK) {
        if (may_retry(job) && !service->is_stopping)
            save_changes(job);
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
        TAILQ_FOREACH(job, &service->jobs, link)
            if (may_start(job) && (!best || job->owner->used.running_jobs < best->owner->used.running_jobs))
                best = job;
        if (!best)
            return;
        best->prepared_from = hx_now();
        if (hx_job_needs_review(best))
            hx_job_review(best);
        else
            hx_job_reload(best);
    }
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
        note_progress(job, &progress, &view->record);
    }
    if (job->setback.status == HX_STORAGE_FAILED && !hx_job_status_is_final(view->record.status))
        view->record.status = HX_JOB_PAUSED;
    const bool waits = view->record.status == HX_JOB_QUEUED || view->record.status == HX_JOB_PAUSED;
    COPY_TEXT(view->reason, waits ? reason_to_wait(job) : "");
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
