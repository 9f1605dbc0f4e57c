/* Arithmetic on a job's record, and changes to it. Any thread may call these, unless they say otherwise. */
#ifndef HX_JOBS_JOB_RECORD_H
#define HX_JOBS_JOB_RECORD_H

#include "service/service.h"

#define HX_COPY_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

/* A job's strikes once it has hung a worker: more than failures of the device can give it. */
enum { HX_STRIKES_OF_A_HANG = 3 };

int64_t hx_job_total_steps(const hx_job_record *record);

/* The whole number of iterations nearest to a time in ps. */
double hx_job_iterations_in(const hx_job_record *record, double time);

/* On the database thread: whether a user may have this many more unfinished jobs and bytes on disk. */
hx_status hx_job_check_quota(hx_service *service, const char *owner, int64_t jobs, double bytes, hx_error *error);

void hx_job_note_failure(hx_job_record *record, const hx_error *error);

/* Marks the run as a suspect: it runs in isolation until it is well past this step count. */
void hx_job_note_suspicion(hx_job_record *record, int64_t steps);

#endif
