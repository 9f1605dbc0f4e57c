#include "service/devices.h"

#include "base/log.h"
#include "scheduler/gpu_choice.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The rest of a card's memory is left for the driver, for lists that grow, and for other programs. */
static const double usable_memory_part = 0.9;

static hx_status open_device(hx_service *service, const char *name, hx_error *error) {
    if (service->device_count == HX_MAX_WORKERS)
        return hx_fail(error, HX_BAD_INPUT, "hrexd drives at most %d devices", HX_MAX_WORKERS);
    const hx_device_options options = {.cache_directory = service->config->cache,
                                       .threads = (int)service->config->threads};
    HX_TRY(hx_device_open(name, &options, &service->devices[service->device_count].device, error));
    service->device_count++;
    return HX_OK;
}

static hx_status open_gpu(hx_service *service, hx_gpu_candidate *gpu) {
    const hx_status status = open_device(service, gpu->name, &gpu->failure);
    gpu->failure.status = status;
    if (status == HX_OK)
        hx_gpu_claim(gpu->ordinal);
    return status;
}

/* Opens up to `wanted` of the host's GPUs, and skips those that cannot be used. */
static hx_status open_gpus(hx_service *service, int count, int wanted, hx_error *error) {
    hx_gpu_candidate *gpus = hx_gpus_list(count);
    if (!gpus)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to list the GPUs");
    if (service->config->is_private)
        hx_gpus_put_free_first(gpus, count);
    int opened = 0;
    for (int i = 0; i < count && opened < wanted; i++)
        opened += open_gpu(service, &gpus[i]) == HX_OK;
    for (int i = 0; i < count; i++)
        if (gpus[i].failure.status != HX_OK)
            hx_warn("skipped %s", gpus[i].failure.message);
    free(gpus);
    if (opened == 0)
        return hx_fail(error, HX_NO_DEVICE, "every GPU was skipped. To run without one, ask for the device cpu");
    return HX_OK;
}

static hx_status open_devices(hx_service *service, const char *name, hx_error *error) {
    const bool is_auto = strcmp(name, "auto") == 0;
    if (!is_auto && strcmp(name, "cuda") != 0) {
        HX_TRY(open_device(service, name, error));
        if (strncmp(name, "cuda:", strlen("cuda:")) == 0)
            hx_gpu_claim((int)strtol(name + strlen("cuda:"), NULL, 10));
        return HX_OK;
    }
    int count = 0;
    hx_error cause;
    if (hx_gpu_count(&count, &cause) != HX_OK)
        return hx_fail(error, HX_NO_DEVICE, "%s. To run without a GPU, ask for the device cpu", cause.message);
    if (count == 0)
        return open_device(service, is_auto ? "cpu" : name, error);
    return open_gpus(service, count, is_auto && !service->config->is_private ? count : 1, error);
}

/* A shared daemon's CPU engine has the quarter of the host's memory that the users' budgets leave. */
static void set_budget(const hx_config *config, int sharers, hx_worker_options *options) {
    if (config->device_bytes) {
        options->memory_bytes = (uint64_t)config->device_bytes;
    } else if (strcmp(hx_device_describe(options->device)->name, "cpu") == 0 && !config->is_private) {
        options->memory_bytes = (uint64_t)hx_host_memory_bytes() / 4 / sharers;
    } else {
        options->memory_part = usable_memory_part / sharers;
        options->memory_bytes = (uint64_t)(options->memory_part * (double)hx_device_available_bytes(options->device));
    }
}

static hx_status start_worker(hx_service *service, hx_device_slot *slot, hx_failure_handler *on_failure,
                              hx_error *error) {
    const hx_device_info *info = hx_device_describe(slot->device);
    int sharers = 0;
    for (int i = 0; i < service->device_count; i++)
        sharers += strcmp(hx_device_describe(service->devices[i].device)->name, info->name) == 0;
    hx_worker_options options = {
        .device = slot->device,
        .completions = &service->completions,
        .on_failure = on_failure,
        .context = service,
    };
    set_budget(service->config, sharers, &options);
    hx_log("device %s: %s, with %" PRIu64 " bytes for hrexd", info->name, info->model, options.memory_bytes);
    return hx_worker_start(&options, &slot->worker, error);
}

hx_status hx_devices_open(hx_service *service, hx_error *error) {
    for (int i = 0; i < service->config->devices.count; i++)
        HX_TRY(open_devices(service, service->config->devices.items[i], error));
    return HX_OK;
}

hx_status hx_devices_start_workers(hx_service *service, hx_failure_handler *on_failure, hx_error *error) {
    for (int i = 0; i < service->device_count; i++)
        HX_TRY(start_worker(service, &service->devices[i], on_failure, error));
    return HX_OK;
}

double hx_service_stalled_seconds(hx_service *service) {
    double seconds = 0;
    for (int i = 0; i < service->device_count; i++)
        seconds = fmax(seconds, hx_worker_describe(service->devices[i].worker).stalled_seconds);
    return seconds;
}
