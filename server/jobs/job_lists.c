#include "jobs/job_lists.h"

#include "jobs/job_run.h"

#include <search.h>
#include <stdlib.h>

hx_job *hx_job_find(const hx_service *service, int64_t id) {
    return hx_index_find(&service->job_lists.by_id, id);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the list's head. */

/* The search goes from both ends: new jobs belong at the end, and those that come back from a device near the start. */
static void insert_by_id(hx_jobs *list, hx_job *job) {
    if (TAILQ_EMPTY(list)) {
        TAILQ_INIT(list);
        TAILQ_INSERT_HEAD(list, job, link);
        return;
    }
    hx_job *early = TAILQ_FIRST(list);
    hx_job *late = TAILQ_LAST(list, hx_jobs);
    while (early->id < job->id && late->id > job->id) {
        early = TAILQ_NEXT(early, link);
        late = TAILQ_PREV(late, hx_jobs, link);
    }
    if (early->id > job->id)
        TAILQ_INSERT_BEFORE(early, job, link);
    else
        TAILQ_INSERT_AFTER(list, late, job, link);
}

void hx_job_move_to(hx_job *job, hx_jobs *list) {
    if (job->list == list)
        return;
    if (job->list)
        TAILQ_REMOVE(job->list, job, link);
    if (list)
        insert_by_id(list, job);
    job->list = list;
}

hx_job *hx_job_create(hx_service *service, int64_t id, void (*advance)(hx_job *)) {
    hx_job *job = calloc(1, sizeof *job);
    if (job)
        job->id = job->record.id = id;
    if (!job || !hx_index_add(&service->job_lists.by_id, job)) {
        free(job);
        return NULL;
    }
    job->service = service;
    job->advance = advance;
    STAILQ_INIT(&job->commands);
    hx_job_move_to(job, &service->job_lists.active);
    return job;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void destroy(void *thing) {
    hx_job *job = thing;
    hx_job_move_to(job, NULL);
    if (job->runner)
        hx_job_leave_device(job);
    hx_run_setup_close(&job->setup);
    free(job);
}

void hx_job_forget(hx_job *job) {
    hx_index_remove(&job->service->job_lists.by_id, job);
    destroy(job);
}

void hx_jobs_forget(hx_service *service) {
    tdestroy(service->job_lists.by_id, destroy);
    service->job_lists.by_id = NULL;
}

typedef struct {
    void (*visit)(const hx_job_view *, void *);
    void *context;
} visitor;

/* twalk passes no context, and RHEL 8's glibc predates twalk_r. */
static _Thread_local visitor caller;

static void visit_node(const void *node, VISIT order, int depth) {
    (void)depth;
    hx_job *job = *(hx_job *const *)node;
    const bool is_in_order = order == postorder || order == leaf;
    if (is_in_order && job->owner && !hx_job_status_is_final(job->record.status)) {
        hx_job_view view;
        hx_job_describe(job, &view);
        caller.visit(&view, caller.context);
    }
}

void hx_jobs_visit_unfinished(hx_service *service, void (*visit)(const hx_job_view *, void *), void *context) {
    caller = (visitor){visit, context};
    twalk(service->job_lists.by_id, visit_node);
}
