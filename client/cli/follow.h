/* Follows a job, and presents its result. */
#ifndef HX_CLI_FOLLOW_H
#define HX_CLI_FOLLOW_H

#include "options.h"

#include <jansson.h>

bool hx_job_is(const json_t *job, const char *status);

/* Shows progress until the job ends, and then its result. One that is not done ends the program with an error. Ctrl-C
 * cancels the job if it is the command's `own`. */
void hx_follow(const hx_options *options, int64_t job, bool own);

/* Prints what the job has so far, and saves it under --out. */
void hx_present(const hx_options *options, int64_t job);

#endif
