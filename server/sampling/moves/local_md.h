/* Local MD (engine/local.h) as a move. Its amount is steps. */
#ifndef HX_SAMPLING_MOVES_LOCAL_MD_H
#define HX_SAMPLING_MOVES_LOCAL_MD_H

#include "sampling/moves/move.h"

/* Its counters. The free atoms are summed over the calls. */
enum { HX_LOCAL_MD_MOVES, HX_LOCAL_MD_FREE_ATOMS };

extern const hx_move_type hx_local_md_type;

hx_move hx_local_md(const hx_run_options *options, int64_t steps);

#endif
