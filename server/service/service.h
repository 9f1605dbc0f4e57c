/* The service is all that the daemon holds, apart from its sockets: users, devices, Systems, jobs and threads. It
 * belongs to the loop. */
#ifndef HX_SERVICE_SERVICE_H
#define HX_SERVICE_SERVICE_H

#include "base/index.h"
#include "config/config.h"
#include "scheduler/worker.h"
#include "service/budget.h"
#include "store/store.h"

typedef TAILQ_HEAD(hx_jobs, hx_job) hx_jobs;

/* The service's jobs. All zero is empty. */
typedef struct {
    void *by_id;    /* a search tree of all the jobs in memory */
    hx_jobs active; /* those that are neither paused nor in their owner's queue */
} hx_job_lists;

/* One user's queued jobs. All zero is an empty queue. */
typedef struct {
    hx_jobs ready;     /* the jobs that wait only for their owner's other jobs, by id */
    bool is_reloading; /* one of this user's jobs is being read back from the store */
} hx_job_queue;

typedef struct hx_user {
    char name[HX_LABEL_BYTES];
    bool is_admin;
    hx_user_queue helper_queue; /* in front of the helper pool */
    hx_user_queue analysis_queue;
    hx_share shares[HX_MAX_WORKERS];
    hx_limits used;                       /* of the limits that are one user's */
    TAILQ_HEAD(, hx_system_hold) systems; /* the least recently used is first */
    TAILQ_HEAD(, hx_replica_set) replica_sets;
    hx_job_queue job_queue;
    hx_budget budget;             /* of the host's memory */
    _Atomic int64_t unread_bytes; /* of replies, on all their connections */
    LIST_HEAD(, hx_system_charge) system_charges;
    LIST_ENTRY(hx_user) link;
} hx_user;

typedef struct {
    hx_device *device;
    hx_worker *worker;
    int load; /* ladders and runs */
} hx_device_slot;

typedef struct {
    hx_request_record *records;
    size_t count;
    size_t capacity;
} hx_request_log;

typedef struct hx_service {
    const hx_config *config;
    hx_completion_queue completions;
    hx_store *store;
    hx_thread_pool database_thread; /* the one thread that writes to the store */
    hx_thread_pool helper_pool;     /* parses inputs, and reads what jobs have stored */
    hx_thread_pool analysis_pool;   /* solves MBAR, which can take minutes */
    int device_count;
    hx_device_slot devices[HX_MAX_WORKERS];

    LIST_HEAD(, hx_user) users;
    hx_budget budget; /* of all users together */
    LIST_HEAD(, hx_loaded_system) systems;
    void *replica_sets; /* search trees, by id */
    void *replicas;
    hx_job_lists job_lists;

    double started;
    int64_t first_id; /* of uploads, ladders and replicas: above any that an earlier start gave out */
    int64_t next_id;

    hx_request_log log;
    hx_request_log log_in_writing;
    hx_task log_task;
    bool is_writing_log;
    double next_log_write;
    hx_error log_error;

    bool is_stopping;
    bool device_failed;
    struct {
        void (*progressed)(void *context); /* tasks have come back, or a device has failed */
        void (*job_ended)(void *context, int64_t job);
        void *context;
    } listener;
} hx_service;

/* Runs the task's `work` on the database thread. */
static inline void hx_service_to_store(hx_service *service, hx_task *task) {
    hx_task_send(&service->completions, &service->database_thread.queue, task);
}

#endif
