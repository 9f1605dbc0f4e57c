#include "replicas/stage.h"

#include <inttypes.h>
#include <sys/param.h>

hx_status hx_operation_check_wanted(const hx_operation *op, hx_error *error) {
    if (hx_activity_must_stop(&op->activity))
        return hx_fail(error, HX_CANCELLED, "the server is stopping");
    for (int32_t i = 0; i < op->count; i++)
        if (op->replicas[i]->withdrawn)
            return hx_fail(error, HX_CANCELLED, "replica %" PRId64 " was freed meanwhile", op->replicas[i]->id);
    return HX_OK;
}

hx_status hx_operation_ask(hx_operation *op, hx_work_kind kind, int64_t amount, hx_run_work *work, hx_error *error) {
    if (amount <= 0)
        return HX_OK;
    *work = (hx_run_work){
        .kind = kind,
        .amount = (int32_t)MIN(amount, INT32_MAX),
        .replicas = op->ids,
        .replica_count = op->count,
        .step = op->replicas[0]->report.step + op->cursor,
    };
    return hx_operation_check_wanted(op, error);
}

hx_status hx_operation_assign(hx_operation *op, const int32_t *states, hx_error *error) {
    for (int32_t i = 0; i < op->count; i++)
        op->state_ids[i] = op->replica_set->state_ids[states[i]];
    HX_TRY(hx_context_assign(op->activity.context, op->ids, op->state_ids, op->count, error));
    for (int32_t i = 0; i < op->count; i++)
        op->replicas[i]->state = states[i];
    return HX_OK;
}
