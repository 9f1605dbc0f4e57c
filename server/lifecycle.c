#include "lifecycle.h"

#include "base/clock.h"
#include "base/log.h"
#include "jobs/job_lists.h"
#include "jobs/jobs.h"
#include "replicas/replica_set.h"
#include "service/devices.h"
#include "service/request_log.h"
#include "service/system_holds.h"
#include "service/users.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { HELPERS = 12, ANALYSIS_THREADS = 8 };

/* Root and the daemon's own user are admins, since they can read the database anyway. */
static hx_status appoint_admin(hx_service *service, uid_t uid, hx_error *error) {
    char name[HX_LABEL_BYTES];
    hx_user_name(uid, name);
    hx_user *user = hx_service_user(service, name);
    if (!user)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a user");
    user->is_admin = true;
    return HX_OK;
}

static void on_device_failure(void *context, const hx_error *error) {
    hx_service *service = context;
    hx_warn("the device failed: %s", error->message);
    service->device_failed = true;
    hx_service_wind_down(service);
}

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
                                config->is_private ? HX_HELPERS_PER_USER : HELPERS, error));
    HX_TRY(hx_thread_pool_start(&service->analysis_pool, &service->completions,
                                config->is_private ? HX_ANALYSIS_THREADS_PER_USER : ANALYSIS_THREADS, error));
    HX_TRY(hx_devices_start_workers(service, on_device_failure, error));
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
