/* The reciprocal part of particle-mesh Ewald: spread charges, solve, and then read the potential. */
#ifndef HX_CPU_FORCES_PME_H
#define HX_CPU_FORCES_PME_H

#include "base/build.h"
#include "model/system.h"
#include "physics/geometry.h"

typedef struct hx_cpu_mesh hx_cpu_mesh;

hx_cpu_mesh *hx_cpu_mesh_create(hx_build *build, const hx_nonbonded_force *force);

/* LJPME's second mesh, whose charges are the atoms' hx_dispersion_strength. */
hx_cpu_mesh *hx_cpu_dispersion_mesh_create(hx_build *build, const hx_nonbonded_force *force);

/* Empties the mesh, and lays it over this box. */
void hx_cpu_mesh_begin(hx_cpu_mesh *mesh, const hx_pbc *pbc);
void hx_cpu_mesh_spread(hx_cpu_mesh *mesh, real3 position, double charge);

/* Turns the charges into their potential, and returns their energy in it. */
double hx_cpu_mesh_solve(hx_cpu_mesh *mesh);

/* The potential at a position, in kJ/mol/e. */
double hx_cpu_mesh_potential(const hx_cpu_mesh *mesh, real3 position, real3 *gradient);

#endif
