/* A job's spec as the store keeps it: one JSON object, the input "options". It has the run's options as they are used,
 * the field overrides, and the run's physics and notes. Any thread may call these. */
#ifndef HX_JOBS_STORED_SPEC_H
#define HX_JOBS_STORED_SPEC_H

#include "inputs/run_options.h"
#include "model/fit.h"
#include "store/store.h"

/* For the caller to free; NULL if memory ran out. `overrides` may be NULL. */
char *hx_stored_spec_text(const hx_run_options *options, const hx_value *overrides, const hx_system *system,
                          const hx_fit *fit);

/* Start from zero, and close it whatever fails. */
typedef struct {
    hx_piece text; /* the oldest jobs have none */
    hx_writer packed;
    hx_message fields; /* once it is parsed: its members, like the fields of a request */
} hx_stored_spec;

hx_status hx_stored_spec_fetch(hx_store *store, int64_t job, hx_stored_spec *spec, hx_error *error);

/* An option that the spec lacks means what it did before it could be stated. Schemas 1 and 2 kept the frames' atoms
 * only in the input of that name, so those are missing. Close the options whether or not this succeeds. */
hx_status hx_stored_spec_parse(hx_stored_spec *spec, const hx_job_record *record, hx_run_options *options,
                               hx_error *error);

void hx_stored_spec_close(hx_stored_spec *spec);

/* Fetches and parses. */
hx_status hx_stored_spec_read_options(hx_store *store, const hx_job_record *record, hx_run_options *options,
                                      hx_error *error);

/* Writes the spec into a result, but for the options that the job's row has. */
hx_status hx_stored_spec_report(hx_store *store, const hx_job_record *record, hx_writer *reply, hx_error *error);

#endif
