/* Which files of the --out folder are hrex's results, and their replacement by a job's. A refusal ends the program. */
#ifndef HX_CLI_RESULTS_FOLDER_H
#define HX_CLI_RESULTS_FOLDER_H

#include "options.h"

#include <jansson.h>

#define HX_ENERGIES_FILE "reduced_energies.npy"
#define HX_SAMPLES_FILE "samples.tsv"
#define HX_PATHS_FILE "replica_states.tsv"
#define HX_WORK_FILE "work.tsv"
#define HX_WORK_HEADER "time\trepeat\tforward\treverse\n"

/* The file of one of a job's tracks, such as "state-03.dcd" or "repeat-1-state-03.dcd". The caller frees each. */
char *hx_trajectory_name(const hx_options *options, const json_t *job, size_t track);
char *hx_last_frame_name(const json_t *job, size_t track);

/* Makes the folder, and refuses it if saving this job would cost the user a file. Of the job it needs `replicas` and
 * `state_count`. */
void hx_results_check(const hx_options *options, const json_t *job);

/* Whether the folder holds this job's results. */
bool hx_results_are_of(const hx_options *options, const json_t *job);

/* Between hx_staging_begin and hx_staging_end: writes result.json, and replaces the folder's results by the staged
 * files, which the result lists under "files". It adds "checksums" and "own_checksum" to the result. */
void hx_results_commit(const hx_options *options, json_t *result);

#endif
