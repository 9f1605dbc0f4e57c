/* The stages that evaluate replicas and exchange their states, and how several operations share a call. */
#ifndef HX_REPLICAS_OPERATION_ENERGIES_H
#define HX_REPLICAS_OPERATION_ENERGIES_H

#include "replicas/stage.h"

hx_stage hx_stage_evaluate, hx_stage_fill_matrix, hx_stage_reduce, hx_stage_swap;

/* As `joins` and `queue` of an activity's type, for HX_WORK_ENERGIES. */
bool hx_operation_joins(const hx_activity *first, const hx_activity *other);
hx_status hx_operation_queue_energies(hx_activity *const *members, int count, int32_t amount, hx_error *error);

#endif
