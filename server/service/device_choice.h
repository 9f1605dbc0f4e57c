/* Which device a ladder or a run goes to, and at which precision. */
#ifndef HX_SERVICE_DEVICE_CHOICE_H
#define HX_SERVICE_DEVICE_CHOICE_H

#include "service/service.h"

typedef struct {
    const char *device;                    /* "auto", "cpu", "cuda" or "cuda:N" */
    const char *model;                     /* one to prefer, or NULL */
    const struct hx_loaded_system *system; /* or NULL */
    bool prefers_loaded_device;            /* choose a device that has the System, even if it has more load */
} hx_device_preferences;

hx_status hx_choose_device(const hx_service *service, const hx_device_preferences *preferences, int *device_index,
                           hx_error *error);

/* An empty name stands for the device's default precision. */
hx_status hx_precision_named(const hx_device_slot *slot, const char *name, hx_precision *precision, hx_error *error);
const char *hx_precision_name(hx_precision precision);

#endif
