/* Chooses how a System runs on the card, and the sizes that follow from its density and its cutoff. */
#ifndef HX_CUDA_CODEGEN_LOWER_H
#define HX_CUDA_CODEGEN_LOWER_H

#include "engine/cuda/codegen/layout.h"

hx_status hx_layout_make(const hx_system *system, const hx_context_options *options, hx_layout *layout,
                         hx_error *error);
void hx_layout_close(hx_layout *layout);

#endif
