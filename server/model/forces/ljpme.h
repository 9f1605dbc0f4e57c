/* LJPME: a NonbondedForce whose r^-6 term is an Ewald sum too (Wennberg et al., J. Chem. Theory Comput. 2015). The mesh
 * needs a product of one strength for each atom, so the direct sum trades that for the true pair within the cutoff. */
#ifndef HX_MODEL_FORCES_LJPME_H
#define HX_MODEL_FORCES_LJPME_H

#include "model/system.h"

#include <math.h>

static inline bool hx_is_ljpme(const hx_nonbonded_force *force) {
    return force && force->dispersion_mesh.alpha > 0;
}

/* On the mesh, two atoms attract each other by the product of theirs over r^6. */
static inline double hx_dispersion_strength(hx_charge_lj particle) {
    return 2 * particle.sigma * particle.sigma * particle.sigma * sqrt(fmax(particle.epsilon, 0));
}

/* Whether states may differ in the strengths, so that each needs a solution of that mesh. */
static inline bool hx_dispersion_mesh_varies(const hx_nonbonded_force *force) {
    if (!hx_is_ljpme(force))
        return false;
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        if (force->particle_offsets[i].scale.sigma != 0 || force->particle_offsets[i].scale.epsilon != 0)
            return true;
    return force->particle_table.varying_count > 0;
}

#endif
