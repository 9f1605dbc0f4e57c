/* The Monte Carlo barostats. */
#ifndef HX_CPU_INTEGRATORS_BAROSTAT_H
#define HX_CPU_INTEGRATORS_BAROSTAT_H

#include "engine/cpu/replica.h"

/* Tries a volume move from a frame with this energy, and leaves in workspace->forces, which holds that frame's, those
 * of the frame that it keeps. False if the replica faults. */
bool hx_cpu_move_volume(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double energy);

#endif
