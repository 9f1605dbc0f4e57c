/* hello, status and usage. */
#include "net/handlers.h"

#include "base/clock.h"
#include "jobs/job_lists.h"
#include "net/in_flight.h"
#include "service/device_choice.h"
#include "service/request_log.h"

#include <math.h>
#include <stdlib.h>

/* Capabilities that are options of a request, and not requests of their own. */
static const char *const features[] = {"overrides", "nearby_states", "run_moves", "switch_time"};

static void put_devices(hx_request *request, bool with_figures) {
    hx_writer *reply = &request->reply;
    hx_begin_list(reply, "devices");
    for (int i = 0; i < request->service->device_count; i++) {
        const hx_device_slot *slot = &request->service->devices[i];
        const hx_device_info *info = hx_device_describe(slot->device);
        hx_begin_map(reply, NULL);
        hx_put_text(reply, "device", info->name);
        hx_put_text(reply, "model", info->model);
        hx_put_text(reply, "precision", hx_precision_name(info->default_precision));
        hx_put_int(reply, "memory_bytes", (int64_t)info->memory_bytes);
        if (with_figures) {
            const hx_worker_figures figures = hx_worker_describe(slot->worker);
            hx_put_int(reply, "bytes_in_use", (int64_t)figures.bytes_in_use);
            hx_put_int(reply, "systems", figures.systems);
            hx_put_int(reply, "replicas", figures.replicas);
            hx_put_real(reply, "busy_seconds", figures.busy_seconds);
        }
        hx_end(reply);
    }
    hx_end(reply);
}

static hx_status greet(hx_request *request, hx_error *error) {
    (void)error;
    hx_writer *reply = &request->reply;
    hx_put_int(reply, "protocol", HX_PROTOCOL_VERSION);
    hx_put_text(reply, "version", HREX_VERSION);
    hx_put_int(reply, "instance", request->service->first_id);
    hx_put_text(reply, "user", request->user->name);
    hx_put_bool(reply, "admin", request->user->is_admin);
    hx_begin_list(reply, "capabilities");
    for (int op = 0; op < HX_OP_COUNT; op++)
        hx_put_text(reply, NULL, hx_request_types[op].name);
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        hx_put_text(reply, NULL, features[i]);
    hx_end(reply);
    hx_begin_map(reply, "limits");
    for (const hx_limit_spec *spec = hx_limit_specs; spec->name; spec++)
        hx_put_int(reply, spec->name, hx_limit_value(request->limits, spec));
    hx_end(reply);
    put_devices(request, false);
    return HX_OK;
}

const hx_handler hx_handle_hello = {.steps = HX_STEPS(HX_LOOP(greet))};

static void put_queue_line(const hx_job_view *view, void *context) {
    hx_request *request = context;
    hx_begin_map(&request->reply, NULL);
    hx_put_job(&request->reply, view, request->user);
    hx_end(&request->reply);
}

static hx_status report(hx_request *request, hx_error *error) {
    (void)error;
    hx_put_real(&request->reply, "uptime", hx_now() - request->service->started);
    hx_put_text(&request->reply, "storage_error", hx_jobs_storage_error(request->service));
    put_devices(request, true);
    hx_put_holdings(request);
    hx_begin_list(&request->reply, "jobs");
    hx_jobs_visit_unfinished(request->service, put_queue_line, request);
    return HX_OK;
}

const hx_handler hx_handle_status = {.steps = HX_STEPS(HX_LOOP(report))};

static hx_status flush_log(hx_request *request, hx_error *error) {
    (void)error;
    hx_requests_log_progress(request->server);
    hx_service_write_log(request->service);
    return HX_OK;
}

static hx_status read_usage(hx_request *request, hx_error *error) {
    static const double year_9999 = 2.5e11; /* where SQLite's dates end */
    hx_store *store = request->service->store;
    const hx_user *user = request->user;
    const double since = fmax(0, fmin(year_9999, hx_as_real(hx_field_of(request, "since"), 0)));
    hx_holdings holdings = {0};
    char *usage = NULL;
    HX_TRY(hx_store_holdings(store, user->name, &holdings, error));
    HX_TRY(hx_store_read_usage(store, user->is_admin ? NULL : user->name, since, &usage, error));
    hx_put_int(&request->reply, "disk_bytes", (int64_t)holdings.disk_bytes);
    return hx_put_json_text(&request->reply, "users", usage, error);
}

const hx_handler hx_handle_usage = {.steps = HX_STEPS(HX_LOOP(flush_log), HX_STORE(read_usage))};
