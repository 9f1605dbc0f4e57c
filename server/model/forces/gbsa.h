/* What GBSAOBCForce and CustomGBForce have in common in the model. */
#ifndef HX_MODEL_FORCES_GBSA_H
#define HX_MODEL_FORCES_GBSA_H

#include "model/system.h"

/* Whether a cutoff may spare a GPU nothing. Atoms are sorted either within the box or without one, and where this force
 * takes the other view, its clusters are not compact. */
bool hx_gb_meets_all_pairs(const hx_system *system, hx_pair_method method);

#endif
