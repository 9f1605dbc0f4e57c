/* An operation is a list of stages. This is what a stage is, and what any stage may call, on the worker's thread. */
#ifndef HX_REPLICAS_STAGE_H
#define HX_REPLICAS_STAGE_H

#include "replicas/operation.h"

/* A stage queues what it can; it then asks for work or a mark, and is called again, or leaves the work as HX_WORK_END,
 * and the next stage follows, with the cursor at 0. */
typedef hx_status hx_stage(hx_operation *op, hx_run_work *work, hx_error *error);

static inline hx_operation *hx_operation_in(const hx_activity *activity) {
    return HX_CONTAINER(activity, hx_operation, activity);
}

static inline const hx_system *hx_operation_system(const hx_operation *op) {
    return op->replica_set->loaded->system;
}

static inline double *hx_operation_vectors(const hx_operation *op, double *array, int64_t replica) {
    return array ? array + (size_t)replica * (size_t)hx_operation_system(op)->atom_count * 3 : NULL;
}

/* Fails with HX_CANCELLED if the operation must stop, or one of its replicas was freed. */
hx_status hx_operation_check_wanted(const hx_operation *op, hx_error *error);

/* Asks for nothing if the amount is not positive. */
hx_status hx_operation_ask(hx_operation *op, hx_work_kind kind, int64_t amount, hx_run_work *work, hx_error *error);

hx_status hx_operation_assign(hx_operation *op, const int32_t *states, hx_error *error);

#endif
