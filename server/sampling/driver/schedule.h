/* The steps and moves of an iteration, in their order, and the counts of the moves.
 *
 * What comes next is a function of the step count and of the calls made at it, so a run makes the same moves however it
 * is sliced or resumed. */
#ifndef HX_SAMPLING_DRIVER_SCHEDULE_H
#define HX_SAMPLING_DRIVER_SCHEDULE_H

#include "sampling/driver/core.h"

hx_status hx_run_open_moves(hx_run *run, hx_error *error);

/* Steps or a move, whichever is next. */
void hx_run_offer_dynamics(const hx_run *run, hx_run_work *work);
hx_status hx_run_queue_move(hx_run *run, hx_part part, int32_t calls, hx_error *error);

/* Collecting takes the outcomes of all calls, which must be done, into the walkers' pending counts. It is needed at the
 * iteration's end, before a checkpoint, and when a mover is full. A retry forgets a walker's counts, and the end of an
 * iteration adds them all to the run's counters. */
bool hx_run_must_collect_moves(const hx_run *run, bool for_output);
void hx_run_collect_moves(hx_run *run);
void hx_run_forget_moves(hx_run *run, int32_t walker);
void hx_run_count_moves(hx_run *run);

/* For the engine part of a checkpoint. */
size_t hx_run_moves_bytes(const hx_run *run);
void hx_run_save_moves(const hx_run *run, char *bytes);
void hx_run_restore_moves(hx_run *run, const char *bytes);

#endif
