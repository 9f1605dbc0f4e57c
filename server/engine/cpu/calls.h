/* The CPU engine's entries for the calls of engine.h that take many replicas. */
#ifndef HX_CPU_CALLS_H
#define HX_CPU_CALLS_H

#include "engine/backend.h"

hx_status hx_cpu_call_constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error);
hx_status hx_cpu_call_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                           hx_step_probe *probes, hx_error *error);
hx_status hx_cpu_call_minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                     double tolerance, int32_t max_evaluations, hx_error *error);
hx_status hx_cpu_call_minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                               hx_minimize_progress *progress, hx_error *error);
hx_status hx_cpu_call_evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error);
hx_status hx_cpu_call_energy_rows(hx_context *context, const hx_energy_row *rows, int32_t count, hx_error *error);

#endif
