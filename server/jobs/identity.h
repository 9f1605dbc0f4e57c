/* How the server knows a run that it has been asked for before. Any thread may call these; false: memory ran out.
 *
 * A run's identity is the hash of its normalised spec, so it does not depend on the client, on the order or spelling of
 * the options, or on the form of the ladder. It takes the System to work out. A request that is repeated as it was
 * is known sooner, and under any later defaults, by its fingerprint; jobs of schemas 1 and 2 have nothing else. Both
 * hashes are stored, so what goes into them must not change. */
#ifndef HX_JOBS_IDENTITY_H
#define HX_JOBS_IDENTITY_H

#include "inputs/fitting.h"
#include "jobs/runner.h"

/* Of the fields as they came, with the large ones replaced by their hashes, and without the labels. `of_old_release`
 * also leaves out the options that only ask for what an old release did anyway. */
bool hx_request_fingerprint(const hx_value *fields, const hx_stored_input *inputs, int input_count, bool of_old_release,
                            char fingerprint[HX_HASH_BYTES]);

/* Sets record->identity. `states` is the ladder's JSON. */
bool hx_run_identify(hx_job_record *record, const hx_run_setup *setup, const char *states, const hx_own_tables *tables,
                     const hx_fit *fit);

#endif
