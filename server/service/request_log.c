#include "service/request_log.h"

#include "base/clock.h"
#include "base/log.h"

#include <stdlib.h>

enum { MOST_UNWRITTEN_REQUESTS = 1 << 20 };

static const double log_interval_seconds = 1;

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
