/* One job in memory, and its async calls: work that another thread does on a draft of the job's record. */
#ifndef HX_JOBS_JOB_H
#define HX_JOBS_JOB_H

#include "jobs/job_record.h"
#include "jobs/runner.h"

typedef enum { HX_NOT_HUNG, HX_HUNG_WITH_OTHERS, HX_HUNG_ALONE } hx_hang;

typedef struct hx_job hx_job;

struct hx_job {
    int64_t id;
    hx_service *service;
    /* Call it after any event on the loop: it does the next thing that the job needs, which may be to free the job. */
    void (*advance)(hx_job *);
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
    double earlier_scouting_seconds;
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

/* Acts on the job's `error`: the job tries again later if the cause may pass, and otherwise fails. HX_CANCELLED is
 * ignored. */
void hx_job_handle_error(hx_job *job);

/* Makes a record that has been committed the job's own, and logs what changed. */
void hx_job_accept(hx_job *job, const hx_job_record *now);

static inline void hx_job_accept_draft(hx_job *job) {
    hx_job_accept(job, &job->draft);
}

/* Keeps the job's `error` as its reason to wait, and has it try again in a moment. */
void hx_job_retry_later(hx_job *job);

/* The `work` of an async call to the database thread that stores the draft. */
void hx_job_save_draft(hx_task *async_call);

/* Whether the job is at the end of a stage, where its error bar is checked. */
bool hx_job_needs_review(const hx_job *job);

#endif
