/* Which rings of a molecule can flip (physics/flip.h). */
#ifndef HX_MODEL_MOTIONS_FIND_FLIPS_H
#define HX_MODEL_MOTIONS_FIND_FLIPS_H

#include "model/motions/bond_graph.h"
#include "model/motions/motion.h"

/* Adds a flip for each flat ring of five or six atoms that one of the torsions from `first` on turns, while there is
 * room. Rings whose two sides are alike, by `classes` (symmetry.h), are left out. */
void hx_find_flips(const hx_motion_search *search, const hx_bond_graph *graph, const uint64_t *classes, int first,
                   hx_motions *motions);

#endif
