/* Appends tables to a layout's `integers` and `reals`, and to each state's parameters. */
#ifndef HX_CUDA_CODEGEN_TABLES_H
#define HX_CUDA_CODEGEN_TABLES_H

#include "engine/cuda/codegen/layout.h"

/* These append a table, which starts on a line of the card's cache, and return its offset. They may move the array. */
size_t hx_layout_add_integers(hx_build *build, hx_layout *layout, size_t count, int32_t fill);
size_t hx_layout_add_reals(hx_build *build, hx_layout *layout, size_t count);
size_t hx_layout_copy_integers(hx_build *build, hx_layout *layout, const int32_t *values, size_t count);
size_t hx_layout_copy_reals(hx_build *build, hx_layout *layout, const double *values, size_t count);

/* The same among each state's parameters. */
size_t hx_layout_add_state_parameters(hx_build *build, hx_layout *layout, size_t count);

#endif
