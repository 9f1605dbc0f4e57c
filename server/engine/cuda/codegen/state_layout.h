/* A state's reals on the card: its alchemical atoms, its globals and its own parameters. */
#ifndef HX_CUDA_CODEGEN_STATE_LAYOUT_H
#define HX_CUDA_CODEGEN_STATE_LAYOUT_H

#include "engine/cuda/codegen/layout.h"

/* How many reals follow a state's header on the card, and their values. */
size_t hx_layout_state_size(const hx_layout *layout);

hx_status hx_layout_fill_state(const hx_layout *layout, const hx_state *state, double *reals, hx_error *error);

#endif
