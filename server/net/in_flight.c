#include "net/in_flight.h"

#include "service/request_log.h"

void hx_request_await(hx_request *request, const hx_replica_set *replica_set, hx_activity *activity) {
    request->is_suspended = true;
    request->replica_set = replica_set;
    request->activity = activity;
    activity->stop = request->is_stopped;
}

bool hx_request_can_stop(const hx_request *request) {
    static const bool always_finishes[HX_OP_COUNT] = {
        [HX_OP_LOAD_SYSTEM] = true, [HX_OP_WRITE_REPLICAS] = true, [HX_OP_FREE_REPLICAS] = true, [HX_OP_SUBMIT] = true,
        [HX_OP_CANCEL] = true,      [HX_OP_PAUSE] = true,          [HX_OP_RESUME] = true,        [HX_OP_EXTEND] = true,
        [HX_OP_DELETE] = true,      [HX_OP_STOP] = true,           [HX_OP_WATCH] = true,
    };
    return request->op < HX_OP_COUNT && !always_finishes[request->op];
}

hx_status hx_request_fail_as_stopped(const hx_request *request, hx_error *error) {
    if (!request->stopped_by) /* a client that has gone reads no reply */
        return hx_fail(error, HX_CANCELLED, "the server is stopping, or this connection's key has been withdrawn");
    return hx_fail(error, HX_CANCELLED, "the request was stopped by %s", request->stopped_by->name);
}

bool hx_request_stop(hx_request *request, const hx_user *by) {
    hx_service *service = request->service;
    if (request->is_stopped || !hx_request_can_stop(request))
        return false;
    request->stopped_by = by;
    request->is_stopped = true;
    if (request->activity) {
        request->activity->stop = true;
        for (int i = 0; i < service->device_count; i++)
            hx_worker_wake(service->devices[i].worker);
    } else if (request->claim && hx_claim_cut_short(service, request->claim)) {
        hx_request_fail_as_stopped(request, &request->error);
    }
    return true;
}

void hx_requests_stop_on(hx_server *server, const hx_replica_set *replica_set, const hx_user *by) {
    hx_request *request = NULL;
    TAILQ_FOREACH(request, &server->in_flight, link)
        if (request->replica_set == replica_set)
            hx_request_stop(request, by);
}

const char *hx_request_device(const hx_request *request) {
    return request->replica_set ? hx_replica_set_device(request->replica_set) : NULL;
}

void hx_requests_log_progress(hx_server *server) {
    hx_request *request = NULL;
    TAILQ_FOREACH(request, &server->in_flight, link) {
        const double seconds = request->replica_set ? request->activity->device_seconds : 0;
        if (seconds == 0 || seconds == request->log.counted_seconds)
            continue;
        const hx_request_record progress = {
            .owner = request->user->name,
            .device = hx_request_device(request),
            .device_seconds = seconds,
            .counted_seconds = request->log.counted_seconds,
            .is_unfinished = true,
        };
        hx_service_log_request(server->service, &progress);
        request->log.counted_seconds = seconds;
    }
}
