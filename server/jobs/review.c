/* A run with a target for its error bar goes in stages. After each, its samples say whether it is done or how far to go
 * next, so where it stops depends on its inputs alone, and not on when it was checkpointed. */
#include "jobs/analysis.h"
#include "jobs/job_private.h"
#include "model/support/clock.h"
#include "sampling/estimate.h"

#include <stdlib.h>
#include <sys/param.h>

bool hx_job_needs_review(const hx_job *job) {
    return job->record.stage_iterations > 0 && job->record.samples >= job->record.stage_iterations;
}

/* If its last checkpoint is damaged, the job goes back, and needs no review yet. */
static void read_samples(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
    hx_store *store = job->service->store;
    hx_checkpoint checkpoint;
    if (hx_job_recover(job, &checkpoint) != HX_OK)
        return;
    hx_checkpoint_close(&checkpoint);
    if (hx_store_read_states(store, job->draft.id, &job->review.states, &job->error) == HX_OK)
        hx_store_read_samples(store, &job->draft, 0, job->draft.samples, &job->review.samples, &job->error);
}

static void plan_next_stage(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
    hx_job_record *draft = &job->draft;
    hx_estimate estimate;
    if (hx_estimate_compute(&job->review.samples, NULL, &estimate, &job->error) != HX_OK)
        return;
    json_t *states = json_loads(job->review.states, 0, NULL);
    if (states) {
        const double target = draft->until_error / hx_common_thermal_energy(states);
        const int64_t aim =
            hx_estimate_samples_to_aim_for(&estimate, (int32_t)draft->state_count, target, draft->samples);
        draft->stage_iterations = MIN(aim, draft->iterations);
    } else {
        hx_fail(&job->error, HX_STORAGE_FAILED, "the stored states cannot be read");
    }
    json_decref(states);
    hx_estimate_close(&estimate);
}

static void store_verdict(hx_task *errand) {
    hx_job *job = hx_job_of(errand);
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
    free(job->review.states);
    hx_samples_close(&job->review.samples);
    job->review.states = NULL;
    job->review.samples = (hx_samples){0};
    if (job->error.status == HX_OK)
        hx_job_accept_draft(job);
    else
        hx_job_suffer(job);
}

static void on_planned(hx_job *job) {
    if (job->error.status == HX_OK)
        hx_job_to_store(job, store_verdict, finish);
    else
        finish(job);
}

static void on_read(hx_job *job) {
    job->record = job->draft;
    if (job->error.status == HX_OK && hx_job_needs_review(job))
        hx_job_to_helper(job, plan_next_stage, on_planned);
    else
        finish(job);
}

void hx_job_review(hx_job *job) {
    job->draft = job->record;
    hx_job_to_store(job, read_samples, on_read);
}
