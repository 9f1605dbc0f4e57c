/* The table of a run's options (run_options.def), and the struct that holds their values. */
#ifndef HX_PROTO_RUN_OPTIONS_H
#define HX_PROTO_RUN_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    HX_OPTION_BOOL,
    HX_OPTION_INT,
    HX_OPTION_REAL,
    HX_OPTION_CHOICE, /* one of some words */
    HX_OPTION_ATOMS,
    HX_OPTION_TORSIONS, /* a list of lists of four atoms */
    HX_OPTION_TEXTS,    /* a short list of short texts */
} hx_option_type;

typedef enum {
    HX_RANGE_NOT_NEGATIVE,
    HX_RANGE_POSITIVE, /* an integer must also fit in 32 bits */
    HX_RANGE_FRACTION, /* between 0 and 1, but neither */
    HX_RANGE_ANY,      /* the code that uses it checks it, against the System or other options */
} hx_option_range;

typedef struct {
    const char *name;
    hx_option_type type;
    size_t offset, given_offset; /* in hx_run_options */

    const char *unit; /* of a real; "ps" makes it a time, which users type with a unit of their choice */
    hx_option_range range;
    const char *choices; /* with a | between words */
    const char *needs;   /* a list of atoms, without which this option is refused */
    bool only_in_runs;   /* a move's option that the move's own request lacks */

    /* The default. Without one the value is zero, unless the server works it out from other options. */
    const char *initial;
    /* What a stored spec means by lacking the option; NULL: the same as `initial`. It keeps stored runs as they began,
     * and their identities too, so it never changes: when a default does, write the old one here. */
    const char *before;
    /* The job's row has it too, for queries, and the result reports it from there. The specs of schemas 1 and 2 lack
     * these options. */
    bool has_column;

    bool in_campaigns;        /* python -m hrex campaign has the flag too */
    const char *flag;         /* if it is not the name with dashes. A switch gives the opposite of the default */
    const char *placeholder;  /* for the value in the help, if the type's own will not do */
    const char *default_text; /* for the help, if `initial` will not do */
    const char *help;
    const char *remark; /* in Markdown: what follows the help in the reference */
} hx_run_option;

typedef enum {
#define HX_RUN_OPTION(name, ...) HX_RUN_OPTION_##name,
#include "proto/run_options.def"
#undef HX_RUN_OPTION
    HX_RUN_OPTION_COUNT
} hx_run_option_id;

#define HX_REQUIRED_RUN_OPTION HX_RUN_OPTION_time

extern const hx_run_option hx_run_option_table[HX_RUN_OPTION_COUNT];

/* NULL if there is none of that name. */
const hx_run_option *hx_run_option_named(const char *name);

/* Whether a word is one of the `choices`, which have a | between them. */
bool hx_is_choice(const char *word, const char *choices);

/* ---- Values ---- */

typedef struct {
    int32_t count;
    int32_t *indices; /* NULL: none were given */
} hx_atom_list;

enum { HX_CHOICE_BYTES = 32, HX_TORSION_ATOMS = 4 };

enum { HX_MOST_LISTED_TEXTS = 16, HX_LISTED_TEXT_BYTES = 80 };

typedef struct {
    int count;
    char texts[HX_MOST_LISTED_TEXTS][HX_LISTED_TEXT_BYTES];
} hx_text_list;

typedef bool hx_option_BOOL;
typedef int64_t hx_option_INT;
typedef double hx_option_REAL;
typedef char hx_option_CHOICE[HX_CHOICE_BYTES];
typedef hx_atom_list hx_option_ATOMS;
typedef hx_atom_list hx_option_TORSIONS; /* the atoms of one after those of another */
typedef hx_text_list hx_option_TEXTS;

/* A copy shares its lists with the original. */
typedef struct {
#define HX_RUN_OPTION(name, type, ...) hx_option_##type name;
#include "proto/run_options.def"
#undef HX_RUN_OPTION
    struct {
#define HX_RUN_OPTION(name, ...) bool name;
#include "proto/run_options.def"
#undef HX_RUN_OPTION
    } given; /* by the request or the stored spec that these were read from */
} hx_run_options;

/* Today's defaults. */
hx_run_options hx_run_options_default(void);

/* What an empty stored spec would mean. */
hx_run_options hx_run_options_before(void);

/* Frees the lists. */
void hx_run_options_close(hx_run_options *options);

/* The option's member, which has the C type of its row. */
static inline void *hx_run_option_value(const hx_run_option *option, const hx_run_options *options) {
    return (char *)options + option->offset;
}

/* ---- As the command line shows an option ---- */

enum { HX_FLAG_NAME_BYTES = 48 };

/* Without the two dashes. Returns `flag`. */
const char *hx_run_option_flag(const hx_run_option *option, char flag[HX_FLAG_NAME_BYTES]);

bool hx_run_option_is_time(const hx_run_option *option);

/* "" for a switch. */
const char *hx_run_option_placeholder(const hx_run_option *option);

/* NULL for a switch. */
const char *hx_run_option_default_text(const hx_run_option *option);

#endif
