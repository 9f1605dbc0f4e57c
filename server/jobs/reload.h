/* Makes a job's setup again from the store: the database thread reads, a helper parses the System if it is not in
 * memory, a helper reads the options, and a helper builds the states, on the variant that their tables need. */
#ifndef HX_JOBS_RELOAD_H
#define HX_JOBS_RELOAD_H

#include "jobs/job.h"

/* Reads the setup from the store, and then starts the job. */
void hx_job_reload(hx_job *job);

/* In an async call to the store: hx_store_recover, on the draft. */
hx_status hx_job_recover(hx_job *job, hx_checkpoint *checkpoint);

#endif
