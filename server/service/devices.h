/* Which devices the daemon drives, and how much of each one's memory it uses. */
#ifndef HX_SERVICE_DEVICES_H
#define HX_SERVICE_DEVICES_H

#include "service/service.h"

/* Opens the devices that the settings name. The service closes them, whether or not this succeeds. */
hx_status hx_devices_open(hx_service *service, hx_error *error);

/* One for each open device. `on_failure` gets the service as its context. */
hx_status hx_devices_start_workers(hx_service *service, hx_failure_handler *on_failure, hx_error *error);

/* The longest that any worker has gone without progress. */
double hx_service_stalled_seconds(hx_service *service);

#endif
