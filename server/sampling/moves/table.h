/* The types of move. */
#ifndef HX_SAMPLING_MOVES_TABLE_H
#define HX_SAMPLING_MOVES_TABLE_H

#include "sampling/moves/move.h"

enum { HX_MOST_MOVE_TYPES = 4 };

/* Up to a NULL. Where two moves of a run fall at one step count, they come in this order. */
extern const hx_move_type *const hx_move_types[HX_MOST_MOVE_TYPES + 1];

typedef struct {
    int count;
    hx_move items[HX_MOST_MOVE_TYPES];
} hx_move_list;

/* Those that the run makes. They point into the spec. */
hx_move_list hx_moves_of_run(const hx_run_spec *spec);

/* Fills in the moves' defaults that depend on other options. */
void hx_moves_complete_options(hx_run_options *options, int64_t steps_per_iteration);

/* Both may take time in proportion to the System's size. */
hx_status hx_move_check(const hx_move *move, const hx_system *system, hx_error *error);
hx_status hx_moves_check_run(const hx_run_spec *spec, hx_error *error);

#endif
