#include "jobs/job_run.h"

#include "base/clock.h"
#include "jobs/commands.h"
#include "jobs/job_view.h"
#include "service/device_choice.h"
#include "service/footprint.h"
#include "service/system_holds.h"

#include <math.h>

/* Checkpoints come seldom enough that the disk is busy with one job for this part of the time, at most. */
static const double storage_duty = 0.1;
enum { MOST_STRIKES = 2, MOST_SHORTAGES = 3 };

/* ---- On and off the device ---- */

static hx_worker *worker_of(const hx_job *job) {
    return job->service->devices[job->runner->device_index].worker;
}

static void on_begun(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, on_begun)->job;
    job->has_begun = true;
    job->runner->next_output = hx_now() + job->service->config->checkpoint_seconds;
    job->advance(job);
}

static void on_yield(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, on_yield)->job;
    job->yield = &job->runner->periodic;
    job->runner->activity.held = job->yield->is_large; /* until settle() */
    job->advance(job);
}

static void on_ended(hx_task *task) {
    hx_job *job = HX_CONTAINER(task, hx_runner, activity.task)->job;
    job->has_ended = true;
    job->shortages += job->runner->activity.outcome.status == HX_OUT_OF_MEMORY;
    job->service->devices[job->runner->device_index].load--;
    job->advance(job);
}

static hx_status create_runner(hx_job *job, hx_error *error) {
    hx_service *service = job->service;
    const hx_job_record *record = &job->record;
    const hx_device_preferences preferences = {record->wanted_device, record->steps > 0 ? record->model : NULL,
                                               job->setup.loaded, false};
    int device_index = 0;
    hx_precision precision = HX_PRECISION_DOUBLE;
    hx_resident *resident = NULL;
    HX_TRY(hx_choose_device(service, &preferences, &device_index, error));
    HX_TRY(hx_precision_named(&service->devices[device_index], record->precision, &precision, error));
    HX_TRY(hx_system_resident(job->setup.loaded, device_index, precision, &resident, error));
    const bool is_charged = hx_user_charge_system(job->owner, job->setup.loaded, NULL) == HX_OK;
    hx_runner *runner = is_charged ? hx_runner_create(record, &job->setup, &service->completions) : NULL;
    if (!runner) {
        hx_user_release_system(job->owner, is_charged ? job->setup.loaded : NULL);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to start the run");
    }
    const double ladder_bytes = hx_ladder_bytes(runner->setup.loaded->system, runner->activity.new_states);
    hx_charge_force(&job->charge, &job->owner->budget, ladder_bytes + hx_run_bytes(record));
    runner->job = job;
    runner->device_index = device_index;
    runner->on_begun.done = on_begun;
    runner->on_yield.done = on_yield;
    runner->activity.task.done = on_ended;
    runner->activity.resident = resident;
    runner->activity.share = &job->owner->shares[device_index];
    job->runner = runner;
    return HX_OK;
}

void hx_job_start(hx_job *job) {
    if (create_runner(job, &job->error) != HX_OK) {
        hx_run_setup_close(&job->setup);
        hx_job_handle_error(job);
        return;
    }
    job->retry_cause.status = HX_OK;
    job->has_begun = job->has_ended = job->is_discarding = false;
    job->earlier_device_seconds = job->record.device_seconds;
    job->earlier_scouting_seconds = job->record.scouting_seconds;
    job->earlier_step_timings = job->record.step_timings;
    job->owner->used.running_jobs++;
    job->service->devices[job->runner->device_index].load++;
    hx_worker_submit(&job->runner->activity);
}

void hx_job_stop_run(hx_job *job) {
    if (!atomic_exchange(&job->runner->activity.stop, true))
        hx_worker_wake(worker_of(job));
}

void hx_job_leave_device(hx_job *job) {
    hx_user_release_system(job->owner, job->runner->setup.loaded);
    hx_charge_release(&job->charge);
    hx_runner_free(job->runner);
    job->is_overruled = false;
    job->hang = HX_NOT_HUNG;
    job->runner = NULL;
    job->yield = NULL;
    job->owner->used.running_jobs--;
}

/* ---- What the run yields ---- */

static void note_device_failure(const hx_activity *activity, hx_job_record *record) {
    record->status = HX_JOB_QUEUED;
    if (activity->on_failed_device)
        hx_job_note_suspicion(record, record->steps);
    record->strikes += activity->alone;
    if (record->strikes < MOST_STRIKES)
        return;
    hx_error error = activity->outcome;
    hx_error_prefix(&error, "this job has made the device fail twice");
    hx_job_note_failure(record, &error);
}

/* Memory may have run out for a batch because of another job in it, so a run gets a few chances. */
static bool deserves_another_chance(const hx_job *job) {
    return job->runner->activity.outcome.status == HX_OUT_OF_MEMORY && job->has_begun &&
           job->shortages < MOST_SHORTAGES;
}

static void note_outcome(const hx_job *job, hx_job_record *record) {
    const hx_activity *activity = &job->runner->activity;
    const bool has_scouted = activity->outcome.status == HX_OK && hx_is_scouting(&job->runner->setup);
    if (has_scouted || activity->outcome.status == HX_CANCELLED || deserves_another_chance(job)) {
        record->status = HX_JOB_QUEUED;
    } else if (activity->outcome.status == HX_OK && record->stage_iterations > 0) {
        record->status = HX_JOB_QUEUED;
        HX_COPY_TEXT(record->phase, hx_run_phase_name(HX_PHASE_SAMPLING));
    } else if (activity->outcome.status == HX_OK) {
        record->status = HX_JOB_DONE;
        record->finished = hx_clock_time();
    } else if (activity->outcome.status == HX_DEVICE_FAILED) {
        note_device_failure(activity, record);
    } else {
        hx_job_note_failure(record, &activity->outcome);
    }
}

static hx_status compute_digest(const hx_checkpoint *checkpoint, hx_job_record *record, hx_error *error) {
    hx_saved_run saved;
    HX_TRY(hx_saved_run_unpack(checkpoint->portable, checkpoint->portable_size, &saved, error));
    hx_saved_run_digest(&saved, record->digest);
    hx_saved_run_close(&saved);
    return HX_OK;
}

static void commit_yield(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    const hx_run_output *output = job->committing;
    const double start = hx_now();
    if (job->draft.status != HX_JOB_DONE || compute_digest(&output->checkpoint, &job->draft, &job->error) == HX_OK)
        hx_store_commit_output(job->service->store, &job->draft, output, &job->error);
    job->draft.storage_seconds += hx_now() - start;
}

/* Says whether the draft was stored. If not, the run keeps its memory but does no work, until it can be. */
static bool settle(hx_job *job) {
    const bool stored = job->error.status == HX_OK;
    if (stored)
        hx_job_accept_draft(job);
    else
        hx_job_retry_later(job);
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
    job->shortages = 0;
    if (stored) /* last, since this gives the yield back to the worker */
        job->runner->next_output = hx_now() + fmax(job->service->config->checkpoint_seconds, seconds / storage_duty);
}

static void on_concluded(hx_job *job) {
    if (settle(job) || is_in_a_hurry(job))
        hx_job_leave_device(job);
    if (!job->runner && job->record.status == HX_JOB_RUNNING)
        job->record.status = HX_JOB_QUEUED;
}

void hx_job_commit_periodic(hx_job *job) {
    job->draft = job->record;
    hx_job_note_progress(job, &job->yield->progress, &job->draft);
    if (job->draft.steps > job->draft.suspect_until && !job->is_overruled)
        job->draft.suspect_until = job->draft.strikes = 0;
    job->committing = &job->yield->output;
    hx_job_to_store(job, commit_yield, on_periodic_committed);
}

void hx_job_conclude(hx_job *job) {
    const hx_yield *last = &job->runner->last;
    const bool commits = last->has_output && !job->is_discarding;
    job->draft = job->record;
    hx_job_note_progress(job, &last->progress, &job->draft);
    if (!job->is_overruled)
        note_outcome(job, &job->draft);
    if (!commits) {
        job->draft.steps = job->record.steps;
        job->draft.status = job->draft.status == HX_JOB_DONE ? HX_JOB_QUEUED : job->draft.status;
    }
    job->committing = &last->output;
    hx_job_to_store(job, commits ? commit_yield : hx_job_save_draft, on_concluded);
}

void hx_job_save_changes(hx_job *job) {
    job->draft = job->record;
    if (job->runner) {
        const hx_runner_progress progress = hx_runner_describe(job->runner);
        hx_job_note_progress(job, &progress, &job->draft);
        job->draft.steps = job->record.steps;
    } else {
        hx_job_note_failure(&job->draft, &job->failure);
    }
    hx_job_to_store(job, hx_job_save_draft, on_saved);
}
