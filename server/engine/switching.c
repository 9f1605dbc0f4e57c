#include "engine/backend.h"

hx_status hx_context_set_schedule(hx_context *context, hx_replica_id id, const hx_schedule *schedule, hx_error *error) {
    return context->backend->set_schedule(context, id, schedule, error);
}

hx_status hx_context_read_work(hx_context *context, const hx_replica_id *replicas, int32_t count, double *work,
                               hx_error *error) {
    return context->backend->read_work(context, replicas, count, work, error);
}
