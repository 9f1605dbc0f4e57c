/* The atoms on which a ladder acts. */
#ifndef HX_MODEL_MOTIONS_PERTURBED_H
#define HX_MODEL_MOTIONS_PERTURBED_H

#include "base/build.h"
#include "model/state.h"

/* [atom_count], in scratch: whether an atom's interactions differ between the states. Temperature and pressure act on
 * none, nor does a restraint whose centre moves from state to state, as an umbrella's does. */
bool *hx_find_perturbed_atoms(hx_build *build, hx_state *const *states, int32_t state_count);

#endif
