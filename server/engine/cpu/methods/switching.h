/* Nonequilibrium switching on the CPU. Each function has the contract of its namesake in engine/switching.h. */
#ifndef HX_CPU_METHODS_SWITCHING_H
#define HX_CPU_METHODS_SWITCHING_H

#include "engine/cpu/context.h"

hx_status hx_cpu_set_schedule(hx_context *context, hx_replica_id id, const hx_schedule *schedule, hx_error *error);
hx_status hx_cpu_read_work(hx_context *context, const hx_replica_id *replicas, int32_t count, double *work,
                           hx_error *error);

/* hx_cpu_step for a replica that has a schedule. */
void hx_cpu_step_on_schedule(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe);

#endif
