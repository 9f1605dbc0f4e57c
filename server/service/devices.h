/* Which devices the daemon drives, and how much of each one's memory it uses. */
#ifndef HX_SERVICE_DEVICES_H
#define HX_SERVICE_DEVICES_H

#include "service/service.h"

/* Opens the devices that the settings name. The service closes them, whether or not this succeeds. */
hx_status hx_devices_open(hx_service *service, hx_error *error);

/* One for each open device. */
hx_status hx_devices_start_workers(hx_service *service, hx_error *error);

#endif
