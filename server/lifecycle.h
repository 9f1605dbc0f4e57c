/* Opening, stopping and closing the service, with its jobs and its clients' replicas. All on the loop. */
#ifndef HX_LIFECYCLE_H
#define HX_LIFECYCLE_H

#include "service/service.h"

/* Opens the devices and the store, and takes up unfinished jobs. Close it whether or not this succeeds. */
hx_status hx_service_open(hx_service *service, const hx_config *config, uv_loop_t *loop, hx_error *error);

/* Call it a few times a second. */
void hx_service_tick(hx_service *service);

/* Stops all work, with checkpoints. */
void hx_service_wind_down(hx_service *service);

/* After winding down, and once no request is left: frees what it can, and says whether nothing more is under way. */
bool hx_service_drain(hx_service *service);

/* The service must be drained. Its handle is closed by the loop's next turn. */
void hx_service_close(hx_service *service);

#endif
