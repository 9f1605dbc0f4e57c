#include "net/job_reading.h"

#include <inttypes.h>
#include <string.h>

hx_status hx_request_read_job(hx_request *request, hx_job_reading *read, hx_error *error) {
    hx_store *reader = NULL;
    hx_job_record job;
    HX_TRY(hx_store_borrow_reader(request->service->store, &reader, error));
    hx_status status = hx_store_read_job(reader, hx_as_int(hx_field_of(request, "job"), 0), &job, error);
    if (status == HX_OK && strcmp(job.owner, request->user->name) != 0)
        status = hx_fail_field(error, HX_FORBIDDEN, "job", "%" PRId64 " belongs to another user", job.id);
    if (status == HX_OK)
        status = read(request, reader, &job, error);
    hx_store_return_reader(request->service->store, reader);
    return status;
}

hx_status hx_request_read_ladder(hx_request *request, hx_store *reader, int64_t job, int copies, char **states,
                                 hx_error *error) {
    HX_TRY(hx_request_charge(request, copies * (double)hx_store_states_size(reader, job), "the job's ladder", error));
    return hx_store_read_states(reader, job, states, error);
}
