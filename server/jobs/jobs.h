/* The life of a submitted run, on the loop. A job is in memory while it is unfinished or being changed; its row in the
 * store is the truth, and whatever is promised to a client has been committed first. */
#ifndef HX_JOBS_JOBS_H
#define HX_JOBS_JOBS_H

#include "jobs/runner.h"

typedef struct hx_job hx_job;

/* A job as clients see it: its record, with the progress that is not stored yet. */
typedef struct {
    hx_job_record record;
    char reason[HX_ERROR_MESSAGE_BYTES]; /* why it is queued or paused, or "" */
} hx_job_view;

/* While the service opens, before the store has its thread. */
hx_status hx_jobs_take_up(hx_service *service, hx_error *error);

/* For a job that has just been stored. It takes the setup, which spares reading it back. */
void hx_jobs_add(hx_service *service, const hx_job_record *record, hx_run_setup *setup);

/* Tries again what has failed, and starts what may start. */
void hx_jobs_advance(hx_service *service);

/* Call it a few times a second. If a worker has made no progress for so long, this notes which jobs may be the cause,
 * and winds the service down as for a failed device. */
void hx_jobs_check_for_hangs(hx_service *service, double seconds);

/* Once nothing is under way. */
void hx_jobs_forget(hx_service *service);

/* False if the job is not in memory. */
bool hx_jobs_view(hx_service *service, int64_t id, hx_job_view *view);

/* Oldest first. */
void hx_jobs_visit_unfinished(hx_service *service, void (*visit)(const hx_job_view *, void *), void *context);

/* Why a job cannot be stored now, or NULL. */
const char *hx_jobs_storage_error(const hx_service *service);

typedef enum {
    HX_COMMAND_CANCEL,
    HX_COMMAND_PAUSE,
    HX_COMMAND_RESUME,
    HX_COMMAND_EXTEND,
    HX_COMMAND_DELETE
} hx_command_kind;

typedef struct hx_command {
    hx_task *on_answer; /* deferred */
    hx_command_kind kind;
    const hx_user *user;
    double time; /* to extend by */
    hx_error outcome;
    hx_job_view view; /* afterwards */

    /* The job's. */
    double arrived;
    hx_job *job;
    hx_task storing;
    STAILQ_ENTRY(hx_command) link;
} hx_command;

/* A job takes its commands one at a time. They wait a moment for its run to stop, but not for a worker that hangs. */
hx_status hx_jobs_command(hx_service *service, int64_t id, hx_command *command, hx_error *error);

/* ---- Arithmetic on records, for any thread ---- */

int64_t hx_job_total_steps(const hx_job_record *record);

/* The whole number of iterations nearest to a time in ps. */
double hx_job_iterations_in(const hx_job_record *record, double time);

/* On the database thread: whether a user may have this many more unfinished jobs and bytes on disk. */
hx_status hx_job_check_quota(hx_service *service, const char *owner, int64_t jobs, double bytes, hx_error *error);

#endif
