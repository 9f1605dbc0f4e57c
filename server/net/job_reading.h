/* For requests that read what a job has stored. They do so on a helper, through a reader of their own, so that they
 * never hold up the thread that writes checkpoints. */
#ifndef HX_NET_JOB_READING_H
#define HX_NET_JOB_READING_H

#include "net/request.h"

typedef hx_status hx_job_reading(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error);

/* Calls `read` with the job that the request names, if it is the user's own. The record and all that `reader` gives are
 * of one moment, so they agree. */
hx_status hx_request_read_job(hx_request *request, hx_job_reading *read, hx_error *error);

/* The job's ladder as JSON text, which the caller frees. The request is charged for so many `copies` of it. */
hx_status hx_request_read_ladder(hx_request *request, hx_store *reader, int64_t job, int copies, char **states,
                                 hx_error *error);

#endif
