/* Making molecules whole. Many programs wrap each atom into the box by itself, but constraints, virtual sites and the
 * forces that are not periodic take their atoms' positions as they are. */
#ifndef HX_MODEL_WHOLE_H
#define HX_MODEL_WHOLE_H

#include "model/system.h"

/* Moves atoms by box vectors, so that linked atoms which are neighbours across a face of the box become neighbours in
 * fact. Most atoms of a molecule stay, and a frame without such atoms keeps its bits. It refuses a molecule whose bonds
 * lead to its own image, though they are not periodic. The box must be a checked one. `positions` are floats if
 * `is_single`, and need not be aligned. */
hx_status hx_make_whole(const hx_system *system, const hx_box *box, void *positions, bool is_single, hx_error *error);

#endif
