/* Follows a job, and presents its result. */
#ifndef HX_CLI_FOLLOW_H
#define HX_CLI_FOLLOW_H

#include "options.h"

#include <jansson.h>

bool hx_job_is(const json_t *job, const char *status);

typedef struct {
    char text[128];
} hx_conditions;

/* A line with the temperatures and pressures of a reply's `states`. */
hx_conditions hx_conditions_text(const json_t *states);

/* The job, once it has ended or after `timeout` seconds. */
json_t *hx_job_watch(int64_t job, double timeout);

/* Shows progress until the job ends, and then its result. One that is not done ends the program with an error. Ctrl-C
 * cancels the job if it is the command's `own`. */
void hx_follow(const hx_options *options, int64_t job, bool own);

/* Prints what the job has so far, and saves it under --out. */
void hx_present(const hx_options *options, int64_t job);

#endif
