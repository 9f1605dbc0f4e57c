/* Writes a job's files under --out. */
#ifndef HX_CLI_OUTPUT_H
#define HX_CLI_OUTPUT_H

#include "options.h"

#include <jansson.h>

/* Replaces the folder's results as a whole, unless the job has no samples. Adds "files" and "checksums" to the result,
 * which is the reply to `result`. */
void hx_results_save(const hx_options *options, json_t *result);

#endif
