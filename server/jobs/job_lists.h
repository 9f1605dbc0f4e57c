/* Finding jobs in memory, and keeping them in the service's lists. On the loop. */
#ifndef HX_JOBS_JOB_LISTS_H
#define HX_JOBS_JOB_LISTS_H

#include "jobs/job_view.h"

hx_job *hx_job_find(const hx_service *service, int64_t id);

/* The new job is in the active list. NULL if memory ran out. */
hx_job *hx_job_create(hx_service *service, int64_t id, void (*advance)(hx_job *));
void hx_job_forget(hx_job *job);

/* Moves the job to a list, or with NULL to none. */
void hx_job_move_to(hx_job *job, hx_jobs *list);

/* Frees all jobs. No run or async call may be under way. */
void hx_jobs_forget(hx_service *service);

/* Visits the oldest job first. */
void hx_jobs_visit_unfinished(hx_service *service, void (*visit)(const hx_job_view *, void *), void *context);

#endif
