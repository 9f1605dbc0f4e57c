/* Flips of rings (engine/flip.h) as a move of a run with hidden states. Each call tries one ring. */
#ifndef HX_SAMPLING_MOVES_FLIPS_H
#define HX_SAMPLING_MOVES_FLIPS_H

#include "sampling/moves/move.h"

extern const hx_move_type hx_flips_type;

#endif
