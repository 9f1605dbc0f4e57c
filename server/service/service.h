/* All that the daemon holds, apart from its sockets. It belongs to the loop. */
#ifndef HX_SERVICE_SERVICE_H
#define HX_SERVICE_SERVICE_H

#include "config/config.h"
#include "jobs/job_lists.h"
#include "scheduler/worker.h"
#include "service/budget.h"
#include "store/store.h"

typedef struct hx_user {
    char name[HX_LABEL_BYTES];
    bool is_admin;
    hx_user_queue helper_queue; /* to the helpers */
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
    hx_thread_pool helper_pool;     /* they parse, and read what jobs have stored */
    hx_thread_pool analysis_pool;   /* they solve MBAR, which can take minutes */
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

/* Opens the devices and the store, and takes up unfinished jobs. Close it whether or not this succeeds. */
hx_status hx_service_open(hx_service *service, const hx_config *config, uv_loop_t *loop, hx_error *error);

/* Call it a few times a second. */
void hx_service_tick(hx_service *service);

/* Stops all work, with checkpoints. */
void hx_service_wind_down(hx_service *service);

/* After winding down, and once no request is left: frees what it can, and says whether nothing more is under way. */
bool hx_service_drain(hx_service *service);

/* It must be drained. Its handle is closed by the loop's next turn. */
void hx_service_close(hx_service *service);

/* NULL if there has been none of that name. */
hx_user *hx_service_find_user(const hx_service *service, const char *name);

/* Finds or adds a user, who then lasts as long as the service. NULL if memory ran out. */
hx_user *hx_service_user(hx_service *service, const char *name);

/* The name that a uid has on this host, or "uid:N". */
void hx_user_name(uid_t uid, char name[HX_LABEL_BYTES]);

void hx_service_to_store(hx_service *service, hx_task *task);

/* Rows are written about once a second. */
void hx_service_log_request(hx_service *service, const hx_request_record *record);

/* Sends them to the store now, unless the last ones are still being written. */
void hx_service_write_log(hx_service *service);

/* The longest that any worker has gone without progress. */
double hx_service_stalled_seconds(hx_service *service);

/* ---- Choosing a device ---- */

typedef struct {
    const char *device;                    /* "auto", "cpu", "cuda" or "cuda:N" */
    const char *model;                     /* one to prefer, or NULL */
    const struct hx_loaded_system *system; /* or NULL */
    bool prefers_loaded_device;            /* to be where the System is, even if that worker has more to do */
} hx_device_preferences;

hx_status hx_choose_device(const hx_service *service, const hx_device_preferences *preferences, int *device_index,
                           hx_error *error);

/* "" is the device's own. */
hx_status hx_precision_named(const hx_device_slot *slot, const char *name, hx_precision *precision, hx_error *error);
const char *hx_precision_name(hx_precision precision);

/* ---- Search trees of things that start with an int64_t id ---- */

bool hx_index_add(void **tree, void *thing);
void *hx_index_find(void *const *tree, int64_t id);
void hx_index_remove(void **tree, const void *thing);

#endif
