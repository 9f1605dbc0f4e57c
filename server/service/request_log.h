/* The log of requests: the loop collects rows, and the database thread writes them in batches. */
#ifndef HX_SERVICE_REQUEST_LOG_H
#define HX_SERVICE_REQUEST_LOG_H

#include "service/service.h"

/* Rows are written about once a second. */
void hx_service_log_request(hx_service *service, const hx_request_record *record);

/* Sends the collected rows to the database thread now, unless the last ones are still being written. */
void hx_service_write_log(hx_service *service);

#endif
