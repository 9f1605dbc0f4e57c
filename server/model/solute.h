/* The molecules of a periodic System that should stay clear of their own images. */
#ifndef HX_MODEL_SOLUTE_H
#define HX_MODEL_SOLUTE_H

#include "model/system.h"

enum { HX_MOST_SOLUTE_MOLECULES = 32 };

/* Kept. A molecule here is a set of atoms that nonbonded exclusions join, so a restraint joins none. A pure liquid, a
 * bare membrane, a melt and a crystal of several molecules have no solute, nor has a System without a periodic cutoff.
 * Molecules that are small beside the largest are left out: a free ligand comes close to all images of its receptor. */
hx_lists hx_find_solute(hx_build *build, const hx_system *system);

/* Whether two atoms exclude each other, as near neighbours in a molecule do. */
bool hx_atoms_are_excluded(const hx_system *system, int32_t first, int32_t second);

#endif
