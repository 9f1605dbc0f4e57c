/* The settings of local MD, water exchange and nearby states, from a request's fields or what a job has stored. Any
 * thread may call these. */
#ifndef HX_INPUTS_METHODS_H
#define HX_INPUTS_METHODS_H

#include "proto/json.h"
#include "sampling/spec.h"

/* A kind of move that is not made has no atoms. */
typedef struct {
    hx_local_move local;
    hx_water_chain water;
    int32_t water_proposals; /* in all its chains */
} hx_moves;

/* Both read the fields whose names start with `prefix`, if their atoms are given, and leave the checks against the
 * System to the caller. Close the moves whether or not they succeed. */
hx_status hx_moves_read_local(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error);
hx_status hx_moves_read_water(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error);
void hx_moves_close(hx_moves *moves);

/* For an activity's fields of these names. */
unsigned hx_moves_methods(const hx_moves *moves);
uint64_t hx_moves_settings(const hx_moves *moves);

int32_t hx_nearby_states_read(const hx_value *fields);

typedef struct {
    hx_moves moves;
    int32_t local_steps;
    int32_t water_every;
    int32_t nearby_states;
} hx_run_options;

/* From the fields of submit. Close their moves whether or not this succeeds. */
hx_status hx_run_options_read(hx_run_options *options, const hx_value *fields, int64_t steps_per_iteration,
                              hx_error *error);

/* The spec then points into the options. */
void hx_run_options_apply(const hx_run_options *options, hx_run_spec *spec);

/* Fields of submit that give the same options under any defaults, with the field overrides, which may be NULL. It is
 * empty if there is nothing to say, and NULL if memory ran out. */
json_t *hx_run_options_to_json(const hx_run_options *options, const hx_value *overrides);

#endif
