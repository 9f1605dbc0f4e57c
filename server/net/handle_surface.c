/* surface: the free energy over one or two of the quantities that a job recorded. */
#include "net/handlers.h"

#include "jobs/surfaces.h"
#include "net/job_reading.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    hx_job_record record;
    char *states;
} surface_request;

static hx_status read_stored(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    surface_request *state = request->state;
    state->record = *job;
    if (job->samples == 0)
        return hx_fail(error, HX_CONFLICT, "job %" PRId64 " has no samples yet", job->id);
    return hx_request_read_ladder(request, reader, job->id, 2, &state->states, error);
}

static hx_status gather(hx_request *request, hx_error *error) {
    return hx_request_read_job(request, read_stored, error);
}

static hx_status analyse(hx_request *request, hx_error *error) {
    surface_request *state = request->state;
    hx_analysis analysis = {.store = request->service->store,
                            .record = &state->record,
                            .is_cancelled = &request->is_stopped,
                            .budget = &request->user->budget};
    json_t *surface = NULL;
    const hx_status status = hx_requested_surface(&analysis, state->states, &request->message.root, &surface, error);
    if (status == HX_OK)
        hx_put_json_members(&request->reply, surface);
    json_decref(surface);
    hx_analysis_close(&analysis);
    return status;
}

static void close_surface(hx_request *request) {
    free(((surface_request *)request->state)->states);
}

const hx_handler hx_handle_surface = {
    .steps = HX_STEPS(HX_HELPER(gather), {HX_ON_ANALYSIS_POOL, analyse, NULL}),
    .state_bytes = sizeof(surface_request),
    .close = close_surface,
};
