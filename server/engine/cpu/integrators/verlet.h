/* Velocity Verlet, for a System with a velocity force: see model/forces/velocity_force.h. */
#ifndef HX_CPU_INTEGRATORS_VERLET_H
#define HX_CPU_INTEGRATORS_VERLET_H

#include "engine/cpu/replica.h"

/* NULL if the System has no such force. */
struct hx_cpu_verlet *hx_cpu_verlet_create(hx_build *build, const hx_system *system);

void hx_cpu_verlet_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe);

#endif
