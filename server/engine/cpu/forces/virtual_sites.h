/* Virtual sites. */
#ifndef HX_CPU_FORCES_VIRTUAL_SITES_H
#define HX_CPU_FORCES_VIRTUAL_SITES_H

#include "model/system.h"
#include "physics/real.h"

void hx_cpu_place_sites(const hx_system *system, real3 *positions);

/* Passes each site's force to its parents, and leaves it none. */
void hx_cpu_pass_on_site_forces(const hx_system *system, const real3 *positions, real3 *forces);

#endif
