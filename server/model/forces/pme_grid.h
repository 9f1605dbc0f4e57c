/* The size of the mesh on which PME and Ewald sums are taken. */
#ifndef HX_MODEL_FORCES_PME_GRID_H
#define HX_MODEL_FORCES_PME_GRID_H

#include "model/system.h"

enum { HX_LEAST_GRID_SIZE = 6 };

typedef struct {
    int grid[3];
    int wave_limits[3]; /* as in hx_nonbonded_force */
} hx_mesh_size;

/* What meets the force's tolerance, which must not be 0, in a box with these a_x, b_y and c_z. PME gets the grid of
 * OpenMM's CUDA platform. An Ewald sum gets one so fine that only its cut on waves is felt. */
hx_mesh_size hx_mesh_size_for(const hx_nonbonded_force *force, const double edges[3]);

/* Sizes LJPME's second mesh likewise, unless the XML pins it or the force has none. */
void hx_dispersion_mesh_resize(hx_dispersion_mesh *mesh, const double edges[3]);

/* The next size of a grid that transforms quickly. */
int hx_mesh_round_size(double least);

hx_mesh_size hx_mesh_size_of(const hx_nonbonded_force *force);
void hx_mesh_resize(hx_nonbonded_force *force, const hx_mesh_size *size);

/* These refuse a grid past the limits. */
hx_status hx_mesh_size_check(const hx_mesh_size *size, hx_error *error);
hx_status hx_dispersion_mesh_check(const hx_dispersion_mesh *mesh, hx_error *error);

#endif
