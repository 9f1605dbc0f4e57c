/* The command line: its own table of flags and that of a run's options give the parser, the help and the fields of
 * requests. */
#ifndef HX_CLI_OPTIONS_H
#define HX_CLI_OPTIONS_H

#include "hrex.h"
#include "proto/run_options.h"

#include <stdio.h>

typedef enum {
    HX_FLAG_LADDER,
    HX_FLAG_TABLES,
    HX_FLAG_SET,
    HX_FLAG_FORCES,
    HX_FLAG_OVERLAP,
    HX_FLAG_MAX_STATES,
    HX_FLAG_TEMPERATURE,
    HX_FLAG_PRESSURE,
    HX_FLAG_OUT,
    HX_FLAG_OUT_TABLES,
    HX_FLAG_FRAMES_BY,
    HX_FLAG_NO_WRAP,
    HX_FLAG_DRY_RUN,
    HX_FLAG_NO_ESTIMATE,
    HX_FLAG_NAME,
    HX_FLAG_KEY,
    HX_FLAG_DETACH,
    HX_FLAG_WATCH,
    HX_FLAG_ALL,
    HX_FLAG_DAYS,
    HX_FLAG_REQUEST,
    HX_FLAG_USER,
    HX_FLAG_SERVER,
    HX_FLAG_SERVER_KEY,
    HX_FLAG_DEVICE,
    HX_FLAG_PRECISION,
    HX_FLAG_JSON,
    HX_FLAG_HELP,
    HX_FLAG_VERSION,
    HX_FIRST_RUN_FLAG,
    HX_FLAG_COUNT = HX_FIRST_RUN_FLAG + HX_RUN_OPTION_COUNT,

    /* Only in lists. */
    HX_ALL_RUN_FLAGS,
    HX_END_OF_FLAGS,
} hx_flag;

/* The flag of an option in proto/run_options.def. */
#define HX_RUN_FLAG(name) ((hx_flag)(HX_FIRST_RUN_FLAG + HX_RUN_OPTION_##name))

/* A list of flags. */
#define HX_FLAGS(...) ((const hx_flag[]){__VA_ARGS__, HX_END_OF_FLAGS})

bool hx_flag_is_among(hx_flag flag, const hx_flag *list);

typedef struct {
    int64_t *indices; /* NULL if the flag was not given */
    size_t count;
} hx_index_list;

typedef struct {
    char **words;
    size_t count;
} hx_word_list;

typedef struct {
    bool given[HX_FLAG_COUNT];
    char *text[HX_FLAG_COUNT];      /* as typed; NULL if not given, and for a switch */
    double real[HX_FLAG_COUNT];     /* of a number, or of a time in ps */
    int64_t integer[HX_FLAG_COUNT]; /* of a whole number */
    hx_index_list atoms[HX_FLAG_COUNT];
    hx_word_list lists[HX_FLAG_COUNT]; /* of a flag that adds a text each time it is given */
    size_t setting_count;
    char **setting_names;
    double *setting_values;
    size_t word_count; /* the command and its arguments */
    char **words;
} hx_options;

/* Checks each value by itself. */
hx_options hx_options_parse(int argc, char **argv);
void hx_options_close(hx_options *options);

static inline bool hx_has(const hx_options *options, hx_flag flag) {
    return options->given[flag];
}

const char *hx_flag_name(hx_flag flag);

/* The flag that gives a field of a request, or NULL. */
const char *hx_flag_for_field(const char *field);

/* The path of the file that a flag has hrex read, or NULL. */
const char *hx_flag_input_file(const hx_options *options, hx_flag flag);

/* Sets the fields of the chosen flags that were given. */
void hx_options_send(const hx_options *options, const hx_flag *chosen, hrex_request *request);

/* `command` may be "". */
void hx_flags_print_help(FILE *stream, const char *command, const hx_flag *chosen);

#endif
