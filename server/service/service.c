#include "service/service.h"

#include "base/clock.h"
#include "base/log.h"
#include "jobs/jobs.h"
#include "replicas/replica_set.h"
#include "service/devices.h"

#include <math.h>
#include <pwd.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HELPERS = 12,
    HELPERS_PER_USER = 3,
    ANALYSIS_THREADS = 8,
    ANALYSIS_THREADS_PER_USER = 2,
    MOST_UNWRITTEN_REQUESTS = 1 << 20
};

static const double log_interval_seconds = 1;

/* ---- Users ---- */

void hx_user_name(uid_t uid, char name[HX_LABEL_BYTES]) {
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(name, HX_LABEL_BYTES, "%s", found->pw_name);
    else
        snprintf(name, HX_LABEL_BYTES, "uid:%u", uid);
}

static bool is_admin(const hx_config *config, const char *name) {
    for (int i = 0; i < config->admins.count; i++)
        if (strcmp(name, config->admins.items[i]) == 0)
            return true;
    return false;
}

hx_user *hx_service_find_user(const hx_service *service, const char *name) {
    hx_user *user = NULL;
    LIST_FOREACH(user, &service->users, link)
        if (strcmp(user->name, name) == 0)
            break;
    return user;
}

hx_user *hx_service_user(hx_service *service, const char *name) {
    hx_user *user = hx_service_find_user(service, name);
    if (user)
        return user;
    user = calloc(1, sizeof *user);
    if (!user)
        return NULL;
    snprintf(user->name, sizeof user->name, "%s", name);
    user->is_admin = is_admin(service->config, name);
    user->budget.limit = service->config->limits.host_bytes;
    user->budget.total = &service->budget;
    hx_user_queue_init(&user->helper_queue, &service->helper_pool, HELPERS_PER_USER);
    hx_user_queue_init(&user->analysis_queue, &service->analysis_pool, ANALYSIS_THREADS_PER_USER);
    TAILQ_INIT(&user->systems);
    TAILQ_INIT(&user->replica_sets);
    LIST_INSERT_HEAD(&service->users, user, link);
    return user;
}

/* They can read the database anyway. */
static hx_status appoint_admin(hx_service *service, uid_t uid, hx_error *error) {
    char name[HX_LABEL_BYTES];
    hx_user_name(uid, name);
    hx_user *user = hx_service_user(service, name);
    if (!user)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a user");
    user->is_admin = true;
    return HX_OK;
}

/* ---- The log of requests ---- */

void hx_service_to_store(hx_service *service, hx_task *task) {
    hx_task_send(&service->completions, &service->database_thread.queue, task);
}

void hx_service_log_request(hx_service *service, const hx_request_record *record) {
    hx_request_log *log = &service->log;
    if (log->count == log->capacity) {
        const size_t capacity = 2 * log->capacity + 256;
        hx_request_record *grown =
            capacity <= MOST_UNWRITTEN_REQUESTS ? reallocarray(log->records, capacity, sizeof *grown) : NULL;
        if (!grown)
            return;
        log->records = grown;
        log->capacity = capacity;
    }
    log->records[log->count++] = *record;
}

static void write_log(hx_task *task) {
    hx_service *service = HX_CONTAINER(task, hx_service, log_task);
    const hx_request_log *log = &service->log_in_writing;
    hx_error error;
    hx_store_tidy(service->store);
    if (log->count == 0) {
        hx_store_forget_last(service->store);
        return;
    }
    const hx_status status =
        hx_store_log_requests(service->store, log->records, log->count, service->config->logged_requests, &error);
    if (status != HX_OK && service->log_error.status == HX_OK)
        hx_warn("requests go unlogged: %s", error.message);
    service->log_error.status = status;
}

static void on_log_written(hx_task *task) {
    hx_service *service = HX_CONTAINER(task, hx_service, log_task);
    free(service->log_in_writing.records);
    service->log_in_writing = (hx_request_log){0};
    service->is_writing_log = false;
}

void hx_service_write_log(hx_service *service) {
    if (service->is_writing_log)
        return;
    service->is_writing_log = true;
    service->next_log_write = hx_now() + log_interval_seconds;
    service->log_in_writing = service->log;
    service->log = (hx_request_log){0};
    service->log_task = (hx_task){.work = write_log, .done = on_log_written};
    hx_service_to_store(service, &service->log_task);
}

/* ---- Starting and stopping ---- */

static void on_drained(void *context) {
    hx_service *service = context;
    if (service->listener.progressed)
        service->listener.progressed(service->listener.context);
}

hx_status hx_service_open(hx_service *service, const hx_config *config, uv_loop_t *loop, hx_error *error) {
    *service = (hx_service){.config = config, .started = hx_now(), .first_id = (int64_t)(hx_clock_time() * 1e6)};
    service->next_id = service->first_id;
    service->budget.limit = config->total_host_bytes;
    hx_completion_queue_init(&service->completions, loop, on_drained, service);
    HX_TRY(hx_devices_open(service, error));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hrexd.db", config->data);
    HX_TRY(hx_store_open(path, config->is_private, &service->store, error));
    HX_TRY(hx_thread_pool_start(&service->helper_pool, &service->completions,
                                config->is_private ? HELPERS_PER_USER : HELPERS, error));
    HX_TRY(hx_thread_pool_start(&service->analysis_pool, &service->completions,
                                config->is_private ? ANALYSIS_THREADS_PER_USER : ANALYSIS_THREADS, error));
    HX_TRY(hx_devices_start_workers(service, error));
    for (int i = 0; i < service->device_count; i++)
        hx_worker_configure(service->devices[i].worker, config);
    for (int i = 0; i < config->admins.count; i++)
        hx_log("%s is an admin", config->admins.items[i]);
    HX_TRY(appoint_admin(service, 0, error));
    HX_TRY(appoint_admin(service, geteuid(), error));
    HX_TRY(hx_jobs_take_up(service, error));
    return hx_thread_pool_start(&service->database_thread, &service->completions, 1, error);
}

void hx_service_tick(hx_service *service) {
    if (hx_now() >= service->next_log_write && !service->is_stopping)
        hx_service_write_log(service);
    hx_jobs_advance(service);
}

void hx_service_wind_down(hx_service *service) {
    service->is_stopping = true;
    for (int i = 0; i < service->device_count; i++)
        if (service->devices[i].worker)
            hx_worker_wind_down(service->devices[i].worker);
    hx_jobs_advance(service);
}

bool hx_service_drain(hx_service *service) {
    if (service->completions.pending > 0)
        return false;
    hx_jobs_forget(service);
    hx_user *user = NULL;
    LIST_FOREACH(user, &service->users, link) {
        while (!TAILQ_EMPTY(&user->replica_sets))
            hx_replica_set_withdraw(TAILQ_FIRST(&user->replica_sets));
        hx_user_drop_systems(user, 0);
    }
    if (service->log.count > 0)
        hx_service_write_log(service);
    return service->completions.pending == 0;
}

void hx_service_close(hx_service *service) {
    hx_thread_pool_stop(&service->database_thread);
    hx_thread_pool_stop(&service->helper_pool);
    hx_thread_pool_stop(&service->analysis_pool);
    hx_store_close(service->store);
    hx_jobs_forget(service);
    for (int i = 0; i < service->device_count; i++) {
        hx_worker_stop(service->devices[i].worker);
        hx_device_close(service->devices[i].device);
    }
    for (hx_user *user = LIST_FIRST(&service->users), *next; user; user = next) {
        next = LIST_NEXT(user, link);
        free(user);
    }
    free(service->log.records);
    uv_close((uv_handle_t *)&service->completions.wake, NULL);
}

double hx_service_stalled_seconds(hx_service *service) {
    double seconds = 0;
    for (int i = 0; i < service->device_count; i++)
        seconds = fmax(seconds, hx_worker_describe(service->devices[i].worker).stalled_seconds);
    return seconds;
}

/* ---- Search trees ---- */

static int compare_ids(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

bool hx_index_add(void **tree, void *thing) {
    return tsearch(thing, tree, compare_ids) != NULL;
}

void *hx_index_find(void *const *tree, int64_t id) {
    void **node = tfind(&id, tree, compare_ids);
    return node ? *node : NULL;
}

void hx_index_remove(void **tree, const void *thing) {
    tdelete(thing, tree, compare_ids);
}
