/* NonbondedForce's pairs within the cutoff: the engine's hot loop. */
#ifndef HX_CPU_FORCES_DIRECT_H
#define HX_CPU_FORCES_DIRECT_H

#include "engine/cpu/forces/pair_search.h"

/* An atom's parameters, in the form in which a pair's follow from one sum or product. */
typedef struct {
    double charge; /* times the root of HX_COULOMB */
    double half_sigma;
    double root_four_epsilon;
} hx_direct_atom;

hx_direct_atom hx_direct_atom_make(hx_charge_lj particle);

typedef struct hx_direct hx_direct;

hx_direct *hx_direct_create(hx_build *build, const hx_nonbonded_force *force);

/* Returns the energy of some of a sorted search's pairs, and adds to the forces unless they are NULL. */
double hx_direct_add(const hx_direct *direct, hx_search *search, int pairs, const hx_direct_atom *atoms, real3 *forces);

#endif
