/* The requests that have no reply yet: which of them hold a device, what they have used, and how they are stopped. All
 * of it is on the loop. */
#ifndef HX_NET_IN_FLIGHT_H
#define HX_NET_IN_FLIGHT_H

#include "net/request.h"

/* Suspends the request for an activity that the caller submits next, on `replica_set` (NULL for a probe). Until the
 * request goes on, stopping it stops the activity, and the activity's time shows in `status` and `usage`. */
void hx_request_await(hx_request *request, const hx_replica_set *replica_set, hx_activity *activity);

/* A request that stores, writes or frees something is short, and is carried out whatever becomes of its client. */
bool hx_request_can_stop(const hx_request *request);

/* The request ends as HX_CANCELLED, on a later turn of the loop. `by` is NULL if its client has gone or lost its key,
 * or the server is stopping. Says whether this call stopped it. */
bool hx_request_stop(hx_request *request, const hx_user *by);

/* Stops the requests that hold a device, or wait for one, on this ladder. */
void hx_requests_stop_on(hx_server *server, const hx_replica_set *replica_set, const hx_user *by);

/* Fails as a request that was stopped does. On any thread. */
hx_status hx_request_fail_as_stopped(const hx_request *request, hx_error *error);

/* The name of the device that the request holds or waits for, or NULL. */
const char *hx_request_device(const hx_request *request);

/* Logs the devices' time that requests have used since the last call. */
void hx_requests_log_progress(hx_server *server);

#endif
