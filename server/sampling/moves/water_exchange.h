/* Water exchange (engine/water.h) as a move. Its amount is proposals, and each call is a chain. */
#ifndef HX_SAMPLING_MOVES_WATER_EXCHANGE_H
#define HX_SAMPLING_MOVES_WATER_EXCHANGE_H

#include "sampling/moves/move.h"

/* Its counters. Those that hx_water_outcome has are summed over the chains. */
enum {
    HX_WATER_EXCHANGE_PROPOSED,
    HX_WATER_EXCHANGE_PASSED,
    HX_WATER_EXCHANGE_ACCEPTED,
    HX_WATER_EXCHANGE_CHAINS,
    HX_WATER_EXCHANGE_INSIDE,
};

extern const hx_move_type hx_water_exchange_type;

/* It points to the options. */
hx_move hx_water_exchange(const hx_run_options *options);

#endif
