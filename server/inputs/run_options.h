/* A run's options (proto/run_options.def), from the fields of a request and to JSON. Any thread may call these. */
#ifndef HX_INPUTS_RUN_OPTIONS_H
#define HX_INPUTS_RUN_OPTIONS_H

#include "base/error.h"
#include "proto/json.h"
#include "proto/run_options.h"

enum { HX_MOST_NEARBY_STATES = UINT16_MAX }; /* no ladder is longer */

/* Checks the options that the fields give, and changes those. Close the options whether or not this succeeds. */
hx_status hx_run_options_read(hx_run_options *options, const hx_value *fields, hx_error *error);

/* The same for a request that exposes one move. It starts from the defaults, and reads the options whose names begin
 * with `prefix` from the fields named without it. */
hx_status hx_run_options_read_group(hx_run_options *options, const hx_value *fields, const char *prefix,
                                    hx_error *error);

/* The same for one option. */
hx_status hx_run_options_read_one(hx_run_options *options, hx_run_option_id id, const hx_value *fields,
                                  hx_error *error);

/* An object with the options that are in use: those that need no missing list, and have a default or a value. With a
 * `baseline`, only those that differ from it. NULL if memory ran out. */
json_t *hx_run_options_to_json(const hx_run_options *options, const hx_run_options *baseline);

/* One option's value. NULL if memory ran out. */
json_t *hx_run_option_to_json(const hx_run_option *option, const hx_run_options *options);

/* The whole number of steps nearest to exchange_every, and at least one. It may be past any integer's range. */
double hx_steps_per_iteration(const hx_run_options *options);

/* The whole number of iterations nearest to a time in ps. A time that is not zero gets at least one. */
int64_t hx_iterations_in(const hx_run_options *options, double time);

/* Copies a list of ints, which may be NULL. One past INT32_MAX becomes that, which is no index of anything. */
void hx_copy_indices(const hx_value *list, int32_t *indices);

#endif
