#include "service/device_choice.h"

#include "service/systems.h"

#include <string.h>

static bool is_named(const hx_device_info *info, const char *name) {
    return strcmp(name, "auto") == 0 || strcmp(name, info->name) == 0 ||
           (strcmp(name, "cuda") == 0 && strncmp(info->name, "cuda:", strlen("cuda:")) == 0);
}

/* Lower is better. In order: a GPU; the same model; the System already there, if that is preferred; the least load. */
static int64_t rank(const hx_service *service, int index, const hx_device_preferences *preferences) {
    const hx_device_slot *slot = &service->devices[index];
    const hx_device_info *info = hx_device_describe(slot->device);
    const hx_loaded_system *system = preferences->system;
    const int64_t is_cpu = strcmp(info->name, "cpu") == 0;
    const int64_t is_other_model = preferences->model && strcmp(preferences->model, info->model) != 0;
    const int64_t lacks_system = !system || (!system->residents[index][0] && !system->residents[index][1]);
    return is_cpu << 42 | is_other_model << 41 | lacks_system << (preferences->prefers_loaded_device ? 40 : 0) |
           (int64_t)slot->load << 1;
}

hx_status hx_choose_device(const hx_service *service, const hx_device_preferences *preferences, int *device_index,
                           hx_error *error) {
    char offered[HX_MAX_WORKERS * 20] = "";
    size_t used = 0;
    *device_index = -1;
    for (int i = 0; i < service->device_count; i++) {
        const hx_device_info *info = hx_device_describe(service->devices[i].device);
        used += (size_t)snprintf(offered + used, sizeof offered - used, "%s%s", i ? ", " : "", info->name);
        if (is_named(info, preferences->device) &&
            (*device_index < 0 || rank(service, i, preferences) < rank(service, *device_index, preferences)))
            *device_index = i;
    }
    if (*device_index < 0)
        return hx_fail_field(error, HX_NO_DEVICE, "device", "this server has no '%s'; it has %s", preferences->device,
                             offered);
    return HX_OK;
}

const char *hx_precision_name(hx_precision precision) {
    return precision == HX_PRECISION_MIXED ? "mixed" : "double";
}

hx_status hx_precision_named(const hx_device_slot *slot, const char *name, hx_precision *precision, hx_error *error) {
    if (!*name)
        *precision = hx_device_describe(slot->device)->default_precision;
    else if (strcmp(name, "mixed") == 0)
        *precision = HX_PRECISION_MIXED;
    else if (strcmp(name, "double") == 0)
        *precision = HX_PRECISION_DOUBLE;
    else
        return hx_fail_field(error, HX_BAD_REQUEST, "precision", "'%s' is neither mixed nor double", name);
    return HX_OK;
}
