/* The settings of local MD, water exchange and nearby states, from a request's fields or what a job has stored. Any
 * thread may call these. */
#ifndef HX_INPUTS_METHODS_H
#define HX_INPUTS_METHODS_H

#include "inputs/run_options.h"
#include "sampling/spec.h"

/* A kind of move that is not made has no atoms. */
typedef struct {
    hx_local_move local;
    hx_water_chain water;
    int32_t water_proposals; /* in all its chains */
} hx_moves;

/* They point into the options. */
hx_moves hx_moves_of(const hx_run_options *options);

/* From a request for one move, whose options begin with `prefix`. The checks against the System are left to the
 * caller. Close the moves whether or not this succeeds. */
hx_status hx_moves_read(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error);
void hx_moves_close(hx_moves *moves);

/* For an activity's fields of these names. */
unsigned hx_moves_methods(const hx_moves *moves);
uint64_t hx_moves_settings(const hx_moves *moves);

enum { HX_MOST_NEARBY_STATES = UINT16_MAX }; /* no ladder is longer */

int32_t hx_nearby_states_read(const hx_value *fields);

/* Fills in the moves' defaults that depend on other options. */
void hx_moves_complete_options(hx_run_options *options, int64_t steps_per_iteration);

/* Gives a spec the moves that its options ask for. */
void hx_moves_apply_options(hx_run_spec *spec);

#endif
