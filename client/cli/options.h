/* The command line: one table of flags, which gives the parser, the help and the fields of requests. */
#ifndef HX_CLI_OPTIONS_H
#define HX_CLI_OPTIONS_H

#include "hrex.h"

#include <stdio.h>

typedef enum {
    HX_FLAG_LADDER,
    HX_FLAG_TABLES,
    HX_FLAG_SET,
    HX_FLAG_FORCES,
    HX_FLAG_OVERLAP,
    HX_FLAG_MAX_STATES,
    HX_FLAG_REPLICAS,
    HX_FLAG_TIME,
    HX_FLAG_EQUILIBRATE,
    HX_FLAG_UNTIL_ERROR,
    HX_FLAG_MIN_TIME,
    HX_FLAG_TIMESTEP,
    HX_FLAG_EXCHANGE_EVERY,
    HX_FLAG_NEARBY_STATES,
    HX_FLAG_TEMPERATURE,
    HX_FLAG_PRESSURE,
    HX_FLAG_FRICTION,
    HX_FLAG_CONSTRAINT_TOLERANCE,
    HX_FLAG_SEED,
    HX_FLAG_NO_MINIMIZE,
    HX_FLAG_LOCAL_ATOMS,
    HX_FLAG_LOCAL_STEPS,
    HX_FLAG_LOCAL_MOVE_STEPS,
    HX_FLAG_LOCAL_MIN_RADIUS,
    HX_FLAG_LOCAL_MAX_RADIUS,
    HX_FLAG_LOCAL_STIFFNESS,
    HX_FLAG_WATER_ATOMS,
    HX_FLAG_WATER_RADIUS,
    HX_FLAG_WATER_EVERY,
    HX_FLAG_WATER_PROPOSALS,
    HX_FLAG_WATER_CHAIN_PROPOSALS,
    HX_FLAG_OUT,
    HX_FLAG_OUT_TABLES,
    HX_FLAG_FRAMES_EVERY,
    HX_FLAG_FRAMES_ATOMS,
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
    HX_FLAG_COUNT,
} hx_flag;

typedef uint64_t hx_flag_set;
#define HX_WITH(flag) ((hx_flag_set)1 << HX_FLAG_##flag)

typedef struct {
    int64_t *indices; /* NULL if the flag was not given */
    size_t count;
} hx_atom_list;

typedef struct {
    hx_flag_set given;
    char *text[HX_FLAG_COUNT];      /* as typed; NULL if not given, and for a switch */
    double real[HX_FLAG_COUNT];     /* of a number, or of a time in ps */
    int64_t integer[HX_FLAG_COUNT]; /* of a whole number */
    hx_atom_list atoms[HX_FLAG_COUNT];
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
    return options->given >> flag & 1;
}

const char *hx_flag_name(hx_flag flag);

/* The flag that gives a field of a request, or NULL. */
const char *hx_flag_for_field(const char *field);

/* The path of the file that a flag has hrex read, or NULL. */
const char *hx_flag_input_file(const hx_options *options, hx_flag flag);

/* Sets the fields of the chosen flags that were given. */
void hx_options_send(const hx_options *options, hx_flag_set chosen, hrex_request *request);

/* `command` may be "". */
void hx_flags_print_help(FILE *stream, const char *command, hx_flag_set chosen);

#endif
