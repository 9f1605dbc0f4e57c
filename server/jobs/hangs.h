/* A worker that hangs cannot say who hung it, so the loop reads that from what the worker last published. A job that
 * had the device to itself is quarantined. Jobs that shared it are suspects, and go one at a time after the restart. */
#ifndef HX_JOBS_HANGS_H
#define HX_JOBS_HANGS_H

#include "jobs/job.h"

/* Call it a few times a second. If a worker has made no progress for so long, this notes which jobs may be the cause,
 * marks the device as failed, and returns true. The caller then winds the service down. */
bool hx_jobs_check_for_hangs(hx_service *service, double seconds);

/* Stores the job's `hang`, in an async call. */
void hx_job_store_hang(hx_job *job);

#endif
