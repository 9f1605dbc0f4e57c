/* Which worker a ladder or a run goes to. */
#include "inputs/systems.h"

#include <string.h>

static bool is_named(const hx_device_info *info, const char *name) {
    return strcmp(name, "auto") == 0 || strcmp(name, info->name) == 0 ||
           (strcmp(name, "cuda") == 0 && strncmp(info->name, "cuda:", strlen("cuda:")) == 0);
}

/* Lower is better: a GPU, the same model, and then the least load, or first the System's company. */
static int64_t rank(const hx_service *service, int index, const hx_placement *wishes) {
    const hx_station *station = &service->stations[index];
    const hx_device_info *info = hx_device_describe(station->device);
    const hx_loaded_system *system = wishes->system;
    const int64_t is_cpu = strcmp(info->name, "cpu") == 0;
    const int64_t is_other_model = wishes->model && strcmp(wishes->model, info->model) != 0;
    const int64_t is_stranger = !system || (!system->residents[index][0] && !system->residents[index][1]);
    return is_cpu << 42 | is_other_model << 41 | is_stranger << (wishes->wants_company ? 40 : 0) |
           (int64_t)station->load << 1;
}

hx_status hx_service_place(const hx_service *service, const hx_placement *wishes, int *station, hx_error *error) {
    char offered[HX_MAX_WORKERS * 20] = "";
    size_t used = 0;
    *station = -1;
    for (int i = 0; i < service->station_count; i++) {
        const hx_device_info *info = hx_device_describe(service->stations[i].device);
        used += (size_t)snprintf(offered + used, sizeof offered - used, "%s%s", i ? ", " : "", info->name);
        if (is_named(info, wishes->device) &&
            (*station < 0 || rank(service, i, wishes) < rank(service, *station, wishes)))
            *station = i;
    }
    if (*station < 0)
        return hx_fail(error, HX_NO_DEVICE, "device: this server has no '%s'; it has %s", wishes->device, offered);
    return HX_OK;
}

const char *hx_precision_name(hx_precision precision) {
    return precision == HX_PRECISION_MIXED ? "mixed" : "double";
}

hx_status hx_precision_named(const hx_station *station, const char *name, hx_precision *precision, hx_error *error) {
    if (!*name)
        *precision = hx_device_describe(station->device)->default_precision;
    else if (strcmp(name, "mixed") == 0)
        *precision = HX_PRECISION_MIXED;
    else if (strcmp(name, "double") == 0)
        *precision = HX_PRECISION_DOUBLE;
    else
        return hx_fail(error, HX_BAD_REQUEST, "precision: '%s' is neither mixed nor double", name);
    return HX_OK;
}
