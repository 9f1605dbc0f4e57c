/* A run with a target for its error bar goes in stages. After each, its samples say whether it is done or how far to go
 * next, so where it stops depends on its inputs alone, and not on when it was checkpointed. */
#ifndef HX_JOBS_REVIEW_H
#define HX_JOBS_REVIEW_H

#include "jobs/job.h"

void hx_job_review(hx_job *job);

/* Cuts the estimate short, if a review is making one. The job is reviewed again when it next may start. */
void hx_job_interrupt_review(hx_job *job);

#endif
