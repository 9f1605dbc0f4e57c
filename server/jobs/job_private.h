/* What the files of a job's life share. */
#ifndef HX_JOBS_JOB_PRIVATE_H
#define HX_JOBS_JOB_PRIVATE_H

#include "base/log.h"
#include "jobs/jobs.h"

#define HX_COPY_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

/* A job's strikes once it has hung a worker: more than failures of the device can give it. */
enum { HX_STRIKES_OF_A_HANG = 3 };

typedef enum { HX_NOT_HUNG, HX_HUNG_WITH_OTHERS, HX_HUNG_ALONE } hx_hang;

struct hx_job {
    int64_t id;
    hx_service *service;
    hx_user *owner;       /* NULL until the record has been read */
    hx_job_record record; /* as committed */
    hx_jobs *list;        /* the active jobs or its owner's ready ones; NULL while it is paused and idle */
    TAILQ_ENTRY(hx_job) link;
    STAILQ_HEAD(, hx_command) commands;
    bool is_storing_command; /* the first command is being stored */
    bool is_overruled;       /* its status was changed without waiting for its run, or for its async call to a helper */

    /* One async call at a time goes to another thread, which then owns the draft, the error and the setup. */
    bool is_busy;
    bool is_with_helper;
    bool has_returned; /* from the async call, and waits for a command to be stored */
    hx_task async_call;
    void (*on_return)(hx_job *);
    hx_job_record draft;
    hx_error error;
    hx_run_setup setup;
    struct hx_reload *reload;
    struct {
        atomic_bool is_cancelled;
    } review;

    hx_error retry_cause; /* why it cannot go on; it tries again at `retry_at` */
    double retry_at;
    hx_error failure; /* found off the device, and still to be stored */

    hx_runner *runner;
    hx_charge charge; /* for the runner */
    hx_hang hang;     /* still to be stored */
    double prepared_from;
    double earlier_device_seconds;
    hx_step_timings earlier_step_timings;
    hx_yield *yield;                 /* a periodic one, to be committed */
    const hx_run_output *committing; /* by the async call */
    int shortages;                   /* times that memory has run out since its last checkpoint */
    bool has_begun;
    bool has_ended;
    bool is_discarding; /* an output was dropped, so later ones must be */
};

/* Sends the job, with a draft of its record, to the database thread, a helper or an analysis thread. */
void hx_job_to_store(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *));
void hx_job_to_helper(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *));
void hx_job_to_analysis_pool(hx_job *job, void (*work)(hx_task *), void (*on_return)(hx_job *));

static inline hx_job *hx_job_of(hx_task *async_call) {
    return HX_CONTAINER(async_call, hx_job, async_call);
}

void hx_job_describe(hx_job *job, hx_job_view *view);

/* For the job's `error`: it tries again later if the cause may pass, and otherwise fails. HX_CANCELLED is no fault. */
void hx_job_handle_error(hx_job *job);

/* Call it once the record has been committed. */
void hx_job_accept(hx_job *job, const hx_job_record *now);

static inline void hx_job_accept_draft(hx_job *job) {
    hx_job_accept(job, &job->draft);
}

/* For the job's `error`: it tries again in a moment. */
void hx_job_retry_later(hx_job *job);

/* Does the next thing that the job needs, which may be to free it, and starts the jobs that may start. */
void hx_job_advance(hx_job *job);

/* ---- job_lists.c ---- */

hx_job *hx_job_find(const hx_service *service, int64_t id);

/* It is in the active list. NULL if memory ran out. */
hx_job *hx_job_create(hx_service *service, int64_t id);
void hx_job_forget(hx_job *job);

/* Moves it to a list, or with NULL to none. */
void hx_job_move_to(hx_job *job, hx_jobs *list);

/* ---- hangs.c ---- */

/* An async call to the store, for the job's `hang`. */
void hx_job_store_hang(hx_job *job);

/* ---- job_run.c ---- */

/* Puts the job, which has its setup, on a device. */
void hx_job_start(hx_job *job);
void hx_job_stop_run(hx_job *job);

/* Frees the runner, which has ended. */
void hx_job_leave_device(hx_job *job);

void hx_job_note_progress(const hx_job *job, const hx_runner_progress *progress, hx_job_record *record);

/* The work of an async call to the store. */
void hx_job_save_draft(hx_task *async_call);

void hx_job_note_failure(hx_job_record *record, const hx_error *error);

/* The run goes alone from now on, until it is well past these steps. */
void hx_job_note_suspicion(hx_job_record *record, int64_t steps);

/* Async calls to the store: for the periodic yield, for the run's end, and for its start or the job's `failure`. */
void hx_job_commit_periodic(hx_job *job);
void hx_job_conclude(hx_job *job);
void hx_job_save_changes(hx_job *job);

/* ---- commands.c ---- */

/* Answers the commands at the head of the line that change nothing. Says whether one is left. */
bool hx_job_screen_commands(hx_job *job);

/* Stores the first command. The job must have no async call to the store, and for a deletion no async call or run at
 * all. */
void hx_job_apply_command(hx_job *job);
void hx_job_refuse_commands(hx_job *job, const hx_error *error);

/* ---- reload.c ---- */

/* Reads the setup from the store, and then starts the job. */
void hx_job_reload(hx_job *job);

/* In an async call to the store: hx_store_recover, on the draft. */
hx_status hx_job_recover(hx_job *job, hx_checkpoint *checkpoint);

/* ---- review.c ---- */

/* Whether it is at the end of a stage. The review makes it done, or gives it another stage. */
bool hx_job_needs_review(const hx_job *job);
void hx_job_review(hx_job *job);

/* Cuts the estimate short, if a review is making one. The job is reviewed again when it next may start. */
void hx_job_interrupt_review(hx_job *job);

#endif
