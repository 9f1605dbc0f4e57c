/* The atoms' masses and NonbondedForce parameters, and which atoms are alchemical. */
#ifndef HX_CUDA_CODEGEN_PARTICLES_H
#define HX_CUDA_CODEGEN_PARTICLES_H

#include "engine/cuda/codegen/layout.h"

enum { HX_PARTICLE_REALS = 4 };

void hx_layout_particles(hx_build *build, hx_layout *layout);

bool hx_layout_is_alchemical(const hx_layout *layout, int32_t atom);

/* Atoms that may have Lennard-Jones are sorted first in their cluster. */
void hx_layout_mark_lennard_jones(hx_layout *layout, int32_t atom, bool may_have);

/* Writes an atom's HX_PARTICLE_REALS, as hx_topology's `particles` has them. */
void hx_layout_fill_particle(double *record, hx_charge_lj particle);

/* Writes the parameter columns of a set of NonbondedForce's terms. */
void hx_layout_fill_nonbonded(const hx_term_set *set, const hx_nonbonded_term *terms, const hx_charge_lj *particles,
                              const hx_charge_lj *exceptions, double *columns);

#endif
