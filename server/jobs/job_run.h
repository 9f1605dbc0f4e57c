/* A job's time on a device: placing its run, and committing what that yields. */
#ifndef HX_JOBS_JOB_RUN_H
#define HX_JOBS_JOB_RUN_H

#include "jobs/job.h"

/* Puts the job, which has its setup, on a device. */
void hx_job_start(hx_job *job);
void hx_job_stop_run(hx_job *job);

/* Frees the runner, which has ended. */
void hx_job_leave_device(hx_job *job);

/* Async calls to the store: for the periodic yield, for the run's end, and for its start or the job's `failure`. */
void hx_job_commit_periodic(hx_job *job);
void hx_job_conclude(hx_job *job);
void hx_job_save_changes(hx_job *job);

#endif
