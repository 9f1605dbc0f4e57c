/* A job's progress, and why it waits. On the loop. */
#ifndef HX_JOBS_JOB_VIEW_H
#define HX_JOBS_JOB_VIEW_H

#include "jobs/job.h"

/* A job as clients see it: its record, with the progress that is not stored yet. */
typedef struct {
    hx_job_record record;
    char reason[HX_ERROR_MESSAGE_BYTES];     /* why it is queued or paused, or "" */
    char reason_field[HX_ERROR_FIELD_BYTES]; /* the field of its submission that the reason is about, or "" */
} hx_job_view;

void hx_job_describe(hx_job *job, hx_job_view *view);

/* Brings a copy of the job's record up to the progress of its run. */
void hx_job_note_progress(const hx_job *job, const hx_runner_progress *progress, hx_job_record *record);

#endif
