/* Minimisation. These have the contracts of their namesakes in engine.h. */
#ifndef HX_CPU_INTEGRATORS_MINIMIZE_H
#define HX_CPU_INTEGRATORS_MINIMIZE_H

#include "engine/cpu/replica.h"

void hx_cpu_minimize_begin(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance,
                           int32_t max_evaluations);
hx_minimize_progress hx_cpu_minimize(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t evaluations);

#endif
