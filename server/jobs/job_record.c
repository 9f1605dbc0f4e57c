#include "jobs/job_record.h"

#include "base/clock.h"

#include <math.h>

int64_t hx_job_total_steps(const hx_job_record *record) {
    return (record->equilibration_iterations + record->iterations) * record->steps_per_iteration;
}

double hx_job_iterations_in(const hx_job_record *record, double time) {
    return round(time / (record->timestep * (double)record->steps_per_iteration));
}

hx_status hx_job_check_quota(hx_service *service, const char *owner, int64_t jobs, double bytes, hx_error *error) {
    const hx_limits *limits = &service->config->limits;
    hx_holdings holdings = {0};
    HX_TRY(hx_store_holdings(service->store, owner, &holdings, error));
    if (jobs > 0)
        HX_TRY(HX_CHECK_LIMIT(limits, queued_jobs, holdings.jobs + jobs, error));
    return bytes > 0 ? HX_CHECK_LIMIT(limits, disk_bytes, holdings.disk_bytes + bytes, error) : HX_OK;
}

void hx_job_note_failure(hx_job_record *record, const hx_error *error) {
    record->status = HX_JOB_FAILED;
    record->finished = hx_clock_time();
    HX_COPY_TEXT(record->error_code, hx_status_name(error->status));
    HX_COPY_TEXT(record->error_message, error->message);
}

/* Runs repeat to the bit, so one that gets well past where the device failed did not cause it. */
void hx_job_note_suspicion(hx_job_record *record, int64_t steps) {
    record->suspect_until = steps + 2 * record->steps_per_iteration;
}
