/* The LangevinMiddle integrator. */
#ifndef HX_CPU_INTEGRATORS_LANGEVIN_H
#define HX_CPU_INTEGRATORS_LANGEVIN_H

#include "engine/cpu/replica.h"

/* One LangevinMiddle step under workspace->forces, which first removes the total momentum if asked. */
void hx_cpu_integrate(hx_cpu_workspace *workspace, hx_cpu_replica *replica, bool stops_drift);

/* It has the contract of hx_context_step. */
void hx_cpu_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe);

#endif
