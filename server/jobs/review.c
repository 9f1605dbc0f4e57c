#include "jobs/review.h"

#include "base/clock.h"
#include "jobs/analysis.h"
#include "jobs/reload.h"
#include "jobs/stored_ladder.h"

#include <stdlib.h>
#include <sys/param.h>

/* If its last checkpoint is damaged, the job goes back, and needs no review yet. */
static void check_checkpoint(hx_task *async_call) {
    hx_checkpoint checkpoint;
    if (hx_job_recover(hx_job_of(async_call), &checkpoint) == HX_OK)
        hx_checkpoint_close(&checkpoint);
}

/* Reads the target for the error bar, in units of kT. */
static hx_status read_target(hx_job *job, double *target) {
    hx_store *reader = NULL;
    char *states = NULL;
    HX_TRY(hx_store_borrow_reader(job->service->store, &reader, &job->error));
    const hx_status status = hx_store_read_states(reader, job->draft.id, &states, &job->error);
    hx_store_return_reader(job->service->store, reader);
    HX_TRY(status);
    *target = job->draft.until_error / hx_stored_thermal_energies(states).of_ends;
    free(states);
    return *target > 0 ? HX_OK : hx_fail(&job->error, HX_STORAGE_FAILED, "the stored states cannot be read");
}

static void plan_next_stage(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_job_record *draft = &job->draft;
    hx_analysis analysis = {.store = job->service->store,
                            .record = draft,
                            .is_cancelled = &job->review.is_cancelled,
                            .budget = &job->owner->budget,
                            .may_overdraw = true};
    double target = 0;
    if (read_target(job, &target) == HX_OK && hx_analysis_estimate(&analysis, &job->error) == HX_OK) {
        const int64_t aim =
            hx_estimate_samples_to_aim_for(&analysis.estimate, (int32_t)draft->state_count, target, draft->samples);
        draft->stage_iterations = MIN(aim, draft->iterations);
    }
    hx_analysis_close(&analysis);
}

static void store_verdict(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_job_record *draft = &job->draft;
    if (draft->stage_iterations <= draft->samples) {
        const hx_saved_run *saved = NULL;
        if (hx_store_read_last(job->service->store, draft->id, &saved, &job->error) != HX_OK)
            return;
        hx_saved_run_digest(saved, draft->digest);
        snprintf(draft->phase, sizeof draft->phase, "%s", hx_run_phase_name(HX_PHASE_FINISHED));
        draft->iterations = draft->samples;
        draft->status = HX_JOB_DONE;
        draft->finished = hx_clock_time();
    }
    hx_store_update_job(job->service->store, draft, &job->error);
}

static void finish(hx_job *job) {
    if (job->error.status == HX_OK)
        hx_job_accept_draft(job);
    else
        hx_job_handle_error(job);
}

static void on_planned(hx_job *job) {
    if (job->error.status == HX_OK)
        hx_job_to_store(job, store_verdict, finish);
    else
        finish(job);
}

static void on_checked(hx_job *job) {
    job->record = job->draft;
    job->review.is_cancelled = false;
    if (job->error.status == HX_OK && hx_job_needs_review(job))
        hx_job_to_analysis_pool(job, plan_next_stage, on_planned);
    else
        finish(job);
}

void hx_job_review(hx_job *job) {
    job->draft = job->record;
    hx_job_to_store(job, check_checkpoint, on_checked);
}

void hx_job_interrupt_review(hx_job *job) {
    job->review.is_cancelled = true;
}
