/* Where the unfinished jobs are kept, so that nothing that happens to one job takes a pass over all of them. */
#ifndef HX_JOBS_JOB_LISTS_H
#define HX_JOBS_JOB_LISTS_H

#include <stdbool.h>
#include <sys/queue.h>

typedef TAILQ_HEAD(hx_jobs, hx_job) hx_jobs;

/* The service's. All zero is empty. */
typedef struct {
    void *by_id;    /* a search tree of all the jobs in memory */
    hx_jobs active; /* those that are neither paused nor in their owner's queue */
} hx_job_lists;

/* One user's. All zero is an empty queue. */
typedef struct {
    hx_jobs ready;     /* the jobs that wait only for their owner's other jobs, by id */
    bool is_reloading; /* one of this user's jobs is being read back from the store */
} hx_job_queue;

#endif
