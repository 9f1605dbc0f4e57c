/* What the files of operations share. */
#ifndef HX_REPLICAS_OPERATION_PRIVATE_H
#define HX_REPLICAS_OPERATION_PRIVATE_H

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

/* ---- operation.c ---- */

/* Asks for nothing if the amount is not positive. */
hx_status hx_operation_ask(hx_operation *op, hx_work_kind kind, int64_t amount, hx_run_work *work, hx_error *error);

hx_status hx_operation_assign(hx_operation *op, const int32_t *states, hx_error *error);

/* ---- operation_energies.c ---- */

hx_stage hx_stage_evaluate, hx_stage_fill_matrix, hx_stage_reduce, hx_stage_swap;

/* As `joins` and `queue` of an activity's type, for HX_WORK_ENERGIES. */
bool hx_operation_joins(const hx_activity *first, const hx_activity *other);
hx_status hx_operation_queue_energies(hx_activity *const *members, int count, int32_t amount, hx_error *error);

/* ---- operation_methods.c ---- */

hx_stage hx_stage_step_locally, hx_stage_exchange_water, hx_stage_search;

/* Each queues one unit of its stage's work, the one at the cursor. */
hx_status hx_operation_queue_local_move(hx_operation *op, hx_error *error);
hx_status hx_operation_queue_water_chain(hx_operation *op, hx_error *error);
hx_status hx_operation_search(hx_operation *op, hx_error *error);

#endif
