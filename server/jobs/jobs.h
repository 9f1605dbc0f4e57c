/* The life of a submitted run, on the loop. A job is in memory while it is unfinished or being changed; its row in the
 * store is the truth, and whatever is promised to a client has been committed first. */
#ifndef HX_JOBS_JOBS_H
#define HX_JOBS_JOBS_H

#include "jobs/commands.h"

/* Reads the unfinished jobs into memory. Call it while the service opens, before the database thread starts. */
hx_status hx_jobs_take_up(hx_service *service, hx_error *error);

/* Adds a job that has just been stored. If the job can start at once it takes the setup, which spares reading that
 * back. */
void hx_jobs_add(hx_service *service, const hx_job_record *record, hx_run_setup *setup);

/* Tries again what has failed, and starts what may start. */
void hx_jobs_advance(hx_service *service);

/* Describes a job. False if it is not in memory. */
bool hx_jobs_view(hx_service *service, int64_t id, hx_job_view *view);

/* Why a job cannot be stored now, or NULL. */
const char *hx_jobs_storage_error(const hx_service *service);

/* A job takes its commands one at a time. They wait a moment for its run to stop, but not for a worker that hangs. */
hx_status hx_jobs_command(hx_service *service, int64_t id, hx_command *command, hx_error *error);

#endif
