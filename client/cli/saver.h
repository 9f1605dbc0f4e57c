/* What the writers of a job's files share: the job, its staged files, and its data on the server. */
#ifndef HX_CLI_SAVER_H
#define HX_CLI_SAVER_H

#include "files.h"
#include "options.h"

#include <jansson.h>

typedef struct {
    const hx_options *options;
    json_t *result;
    int64_t job;
    size_t sample_count, replica_count, state_count;
    int32_t *paths; /* [sample_count][replica_count]: the state of each replica */
} hx_saver;

/* Takes over `name`, and lists it in the result. */
hx_output hx_saver_open(const hx_saver *saver, char *name);

typedef struct {
    const char *op;
    const char *input; /* of fetch_input */
    bool has_track;
    size_t track;
} hx_source;

/* A page of up to `count` items from `start`, and at least one if the source has any. Sets `got` to its size. */
hrex_value *hx_fetch_page(const hx_saver *saver, hx_source source, size_t start, size_t count, size_t *got);

#endif
