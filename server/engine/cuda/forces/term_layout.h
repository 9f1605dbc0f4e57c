/* Gathers all that has a fixed list of atoms into sets of terms (kernels/forces/term.cuh). */
#ifndef HX_CUDA_FORCES_TERM_LAYOUT_H
#define HX_CUDA_FORCES_TERM_LAYOUT_H

#include "engine/cuda/codegen/layout.h"

void hx_layout_terms(hx_build *build, hx_layout *layout);

/* Writes the parameter columns of a set of formula terms or custom pairs: a state's, or with none the System's. */
void hx_layout_fill_formula(const hx_layout *layout, const hx_term_set *set, const hx_state *state, double *columns);

#endif
