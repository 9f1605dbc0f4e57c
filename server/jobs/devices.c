#include "jobs/devices.h"

#include "jobs/log.h"

#include <string.h>

/* The rest is left for the driver, for lists that grow, and for other programs. */
static const double usable_memory_part = 0.9;

static void on_device_failure(void *context, const hx_error *error) {
    hx_service *service = context;
    hx_warn("the device failed: %s", error->message);
    service->device_failed = true;
    hx_service_wind_down(service);
}

static hx_status open_device(hx_service *service, const char *name, hx_error *error) {
    if (service->station_count == HX_MAX_WORKERS)
        return hx_fail(error, HX_BAD_INPUT, "hrexd drives at most %d devices", HX_MAX_WORKERS);
    const hx_device_options options = {.cache_directory = service->config->cache,
                                       .threads = (int)service->config->threads};
    HX_TRY(hx_device_open(name, &options, &service->stations[service->station_count].device, error));
    service->station_count++;
    return HX_OK;
}

static hx_status open_devices(hx_service *service, const char *name, hx_error *error) {
    const int gpus = strcmp(name, "auto") == 0 && !service->config->is_private ? hx_gpu_count() : 0;
    for (int i = 0; i < gpus; i++) {
        char numbered[HX_WORD_BYTES];
        snprintf(numbered, sizeof numbered, "cuda:%d", i);
        HX_TRY(open_device(service, numbered, error));
    }
    return gpus > 0 ? HX_OK : open_device(service, name, error);
}

static hx_status start_worker(hx_service *service, hx_station *station, hx_error *error) {
    const hx_device_info *info = hx_device_describe(station->device);
    int sharers = 0;
    for (int i = 0; i < service->station_count; i++)
        sharers += strcmp(hx_device_describe(service->stations[i].device)->name, info->name) == 0;
    const int64_t allowed = service->config->device_bytes;
    const hx_worker_options options = {
        .device = station->device,
        .memory_bytes = allowed ? (uint64_t)allowed : (uint64_t)(usable_memory_part * info->memory_bytes / sharers),
        .home = &service->home,
        .on_failure = on_device_failure,
        .context = service,
    };
    hx_log("device %s: %s", info->name, info->model);
    return hx_worker_start(&options, &station->worker, error);
}

hx_status hx_devices_open(hx_service *service, hx_error *error) {
    for (int i = 0; i < service->config->devices.count; i++)
        HX_TRY(open_devices(service, service->config->devices.items[i], error));
    return HX_OK;
}

hx_status hx_devices_start_workers(hx_service *service, hx_error *error) {
    for (int i = 0; i < service->station_count; i++)
        HX_TRY(start_worker(service, &service->stations[i], error));
    return HX_OK;
}
