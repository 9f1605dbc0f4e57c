#include "options.h"

#include "input.h"
#include "quantity.h"
#include "report.h"

#include <ctype.h>
#include <popt.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SWITCH, TEXT, CHOICE, DEVICE, SETTING, TIME, REAL, COUNT, INTEGER, ATOMS } flag_kind;

static const struct {
    const char *name;
    flag_kind kind;
    const char *value; /* for the help; a CHOICE lists its words here */
    const char *field; /* of a request, if the flag gives one as it is */
    const char *help;
    const char *unit; /* which may follow a REAL */
} flags[HX_FLAG_COUNT] = {
/* clang-format off */
#define FLAG(id, ...) [HX_FLAG_##id] = {.name = __VA_ARGS__}
    FLAG(LADDER, "ladder", TEXT, "FILE", NULL, "a table with a header, and a row for each state"),
    FLAG(TABLES, "tables", TEXT, "FILE", NULL, "JSON with each state's own per-term and per-atom parameters"),
    FLAG(SET, "set", SETTING, "NAME=VALUE", "set", "a global parameter of the System; may be repeated"),
    FLAG(FORCES, "forces", TEXT, "FILE", NULL, "write the forces, in kJ/mol/nm, one atom a line"),
    FLAG(OVERLAP, "overlap", REAL, "X", "overlap", "that all neighbours are to have, from 0 to 1 (0.667)"),
    FLAG(MAX_STATES, "max-states", COUNT, "N", "max_states", "the most that the ladder may have (48)"),
    FLAG(REPLICAS, "replicas", COUNT, "N", "replicas", "copies without a ladder (1); for bench, the most (16)"),
    FLAG(TIME, "time", TIME, "T", "time", "for each replica, such as 5ns (run: 1ns; bench: a second's worth)"),
    FLAG(EQUILIBRATE, "equilibrate", TIME, "T", "equilibrate", "before the sampling (a tenth of --time)"),
    FLAG(UNTIL_ERROR, "until-error", REAL, "KJ_PER_MOL", "until_error",
         "stop before --time once the error bar is this small", "kJ/mol"),
    FLAG(MIN_TIME, "min-time", TIME, "T", "min_time", "the least sampling before --until-error may stop the run"),
    FLAG(TIMESTEP, "timestep", TIME, "T", "timestep", "the time step (2fs)"),
    FLAG(EXCHANGE_EVERY, "exchange-every", TIME, "T", "exchange_every", "between exchanges and samples (1ps)"),
    FLAG(NEARBY_STATES, "nearby-states", INTEGER, "N", "nearby_states",
         "evaluate a replica only N states up and down the ladder (all)"),
    FLAG(TEMPERATURE, "temperature", REAL, "K", "temperature",
         "unless in the ladder (the State's, the barostat's, 300)", "K"),
    FLAG(PRESSURE, "pressure", REAL, "BAR", "pressure", "unless in the ladder (the State's, the barostat's)", "bar"),
    FLAG(FRICTION, "friction", REAL, "PER_PS", "friction", "of the thermostat; 0 conserves energy (1)", "/ps"),
    FLAG(CONSTRAINT_TOLERANCE, "constraint-tolerance", REAL, "X", "constraint_tolerance", "relative (1e-5)"),
    FLAG(SEED, "seed", INTEGER, "N", "seed", "of all random numbers (random, and recorded)"),
    FLAG(NO_MINIMIZE, "no-minimize", SWITCH, NULL, NULL, "start from the State as it is"),
    FLAG(LOCAL_ATOMS, "local-atoms", ATOMS, "LIST", "local_atoms", "local MD near these, such as 0-42 or @FILE (none)"),
    FLAG(LOCAL_STEPS, "local-steps", COUNT, "N", "local_steps", "of those between exchanges (four fifths)"),
    FLAG(LOCAL_MOVE_STEPS, "local-move-steps", COUNT, "N", "local_move_steps", "before other atoms are freed (100)"),
    FLAG(LOCAL_MIN_RADIUS, "local-min-radius", REAL, "NM", "local_min_radius", "of the free region (1.2)", "nm"),
    FLAG(LOCAL_MAX_RADIUS, "local-max-radius", REAL, "NM", "local_max_radius", "of the free region (1.2)", "nm"),
    FLAG(LOCAL_STIFFNESS, "local-stiffness", REAL, "K", "local_stiffness", "of its wall, in kJ/mol/nm^4 (10000)",
         "kJ/mol/nm^4"),
    FLAG(WATER_ATOMS, "water-atoms", ATOMS, "LIST", "water_atoms", "water exchange in a sphere about these (none)"),
    FLAG(WATER_RADIUS, "water-radius", REAL, "NM", "water_radius", "of that sphere (1)", "nm"),
    FLAG(WATER_EVERY, "water-every", COUNT, "STEPS", "water_every", "between one set of proposals and the next (400)"),
    FLAG(WATER_PROPOSALS, "water-proposals", COUNT, "N", "water_proposals", "in each set (1000)"),
    FLAG(WATER_CHAIN_PROPOSALS, "water-chain-proposals", COUNT, "N", "water_chain_proposals",
         "that the full energy keeps or undoes together (500)"),
    FLAG(OUT, "out", TEXT, "DIR", NULL, "the folder for the results, and for a private run's data"),
    FLAG(OUT_TABLES, "out-tables", TEXT, "FILE", NULL, "for the chosen states' tables, with --tables"),
    FLAG(FRAMES_EVERY, "frames-every", TIME, "T", "frames_every", "between frames; 0ps: none (up to 100 frames)"),
    FLAG(FRAMES_ATOMS, "frames-atoms", ATOMS, "LIST", "frame_atoms", "those in frames, such as 0-42,57 or @FILE (all)"),
    FLAG(FRAMES_BY, "frames-by", CHOICE, "state|replica", NULL, "what a trajectory follows (state)"),
    FLAG(NO_WRAP, "no-wrap", SWITCH, NULL, NULL, "leave the molecules of frames outside the box"),
    FLAG(DRY_RUN, "dry-run", SWITCH, NULL, NULL, "only check that --out can take the job's files"),
    FLAG(NO_ESTIMATE, "no-estimate", SWITCH, NULL, NULL, "do not wait for the free energies"),
    FLAG(NAME, "name", TEXT, "TEXT", "name", "a label for the job"),
    FLAG(KEY, "key", TEXT, "TEXT", NULL, "a command that is repeated with this key runs only once"),
    FLAG(DETACH, "detach", SWITCH, NULL, NULL, "submit, print the job's number, and leave"),
    FLAG(WATCH, "watch", SWITCH, NULL, NULL, "refresh every second until Ctrl-C"),
    FLAG(ALL, "all", SWITCH, NULL, NULL, "everyone's jobs"),
    FLAG(DAYS, "days", COUNT, "N", NULL, "only the last N days (UTC), today included"),
    FLAG(REQUEST, "request", INTEGER, "N", "request", "a request that hrex status lists; its replicas stay"),
    FLAG(USER, "user", TEXT, "NAME", "user", "all requests, ladders and replicas of this user, but no jobs"),
    FLAG(SERVER, "server", TEXT, "ADDRESS", NULL, "ipc://PATH, tcp://HOST:PORT or private (HREX_SERVER)"),
    FLAG(SERVER_KEY, "server-key", TEXT, "FILE", NULL, "a tcp server's public key (HREX_SERVER_KEY)"),
    FLAG(DEVICE, "device", DEVICE, "auto|cpu|cuda[:N]", "device", "where to compute (auto)"),
    FLAG(PRECISION, "precision", CHOICE, "mixed|double", "precision", "(mixed on a GPU, double on the CPU)"),
    FLAG(JSON, "json", SWITCH, NULL, NULL, "print one JSON object on standard output"),
    FLAG(HELP, "help", SWITCH, NULL, NULL, "show this help"),
    FLAG(VERSION, "version", SWITCH, NULL, NULL, "show the release"),
    /* clang-format on */
};

/* Where a command means something else by a flag. */
static const struct {
    const char *command;
    hx_flag flag;
    const char *value, *help;
} other_meanings[] = {
    {"ladder", HX_FLAG_LADDER, "FILE", "a table with a header, and the two or more rows to go through"},
    {"ladder", HX_FLAG_TIME, "T", "of sampling for each state, in each round (100ps)"},
    {"ladder", HX_FLAG_EQUILIBRATE, "T", "before that (a fifth of --time)"},
    {"ladder", HX_FLAG_EXCHANGE_EVERY, "T", "between samples (0.5ps, or a hundredth of --time)"},
    {"ladder", HX_FLAG_OUT, "FILE", "for the chosen ladder (standard output)"},
    {"stop", HX_FLAG_LADDER, "N", "a ladder that hrex status lists, with its replicas and their requests"},
};

const char *hx_flag_name(hx_flag flag) {
    return flags[flag].name;
}

const char *hx_flag_for_field(const char *field) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++)
        if (flags[flag].field && strcmp(flags[flag].field, field) == 0)
            return flags[flag].name;
    return NULL;
}

const char *hx_flag_input_file(const hx_options *options, hx_flag flag) {
    const char *text = options->text[flag];
    if (text && flags[flag].kind == ATOMS)
        return text[0] == '@' ? text + 1 : NULL;
    return flag == HX_FLAG_LADDER || flag == HX_FLAG_TABLES || flag == HX_FLAG_SERVER_KEY ? text : NULL;
}

static void lower_case(char *text) {
    for (; *text; text++)
        *text = (char)tolower((unsigned char)*text);
}

static bool is_choice(const char *word, const char *choices) {
    for (const char *choice = choices;; choice++) {
        const size_t length = strcspn(choice, "|");
        if (strlen(word) == length && strncmp(word, choice, length) == 0)
            return true;
        choice += length;
        if (!*choice)
            return false;
    }
}

static void add_setting(hx_options *options, const char *text) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        hx_die_bad_input("--set: '%s' is not NAME=VALUE", text);
    char *name = hx_format("%.*s", (int)(equals - text), text);
    size_t index = 0;
    while (index < options->setting_count && strcmp(options->setting_names[index], name) != 0)
        index++;
    if (index == options->setting_count)
        options->setting_count++;
    free(options->setting_names[index]); /* the last one given holds, as with every flag */
    options->setting_names[index] = name;
    char *label = hx_format("--set %s", name);
    options->setting_values[index] = hx_parse_number(label, equals + 1, NULL);
    free(label);
}

static void read_atoms(const char *label, const char *text, hx_atom_list *atoms) {
    const hx_input file = text[0] == '@' ? hx_input_read(text + 1) : (hx_input){0};
    free(atoms->indices);
    atoms->indices = hx_parse_indices(label, file.bytes ? file.bytes : text, &atoms->count);
    free(file.bytes);
}

static void take_value(hx_options *options, hx_flag flag, char *text) {
    char label[32];
    snprintf(label, sizeof label, "--%s", flags[flag].name);
    options->given |= (hx_flag_set)1 << flag;
    free(options->text[flag]);
    options->text[flag] = text;
    const flag_kind kind = flags[flag].kind;
    if (kind != SWITCH && !*text)
        hx_die_bad_input("%s: the value is empty", label);
    if (kind == CHOICE || kind == DEVICE) {
        lower_case(text);
        if (kind == DEVICE && strncmp(text, "cuda:", strlen("cuda:")) == 0)
            hx_parse_integer("--device cuda:N", text + strlen("cuda:"), 0, 999);
        else if (!is_choice(text, kind == DEVICE ? "auto|cpu|cuda" : flags[flag].value))
            hx_die_bad_input("%s: '%s' is not one of %s", label, text, flags[flag].value);
    } else if (kind == SETTING) {
        add_setting(options, text);
    } else if (kind == TIME) {
        options->real[flag] = hx_parse_time(label, text);
    } else if (kind == REAL) {
        options->real[flag] = hx_parse_number(label, text, flags[flag].unit);
    } else if (kind == COUNT || kind == INTEGER) {
        options->integer[flag] = (int64_t)hx_parse_integer(label, text, kind == COUNT, INT64_MAX);
    } else if (kind == ATOMS) {
        read_atoms(label, text, &options->atoms[flag]);
    }
}

static bool is_time_flag(const char *word, char ending) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        const size_t length = strlen(flags[flag].name);
        if (flags[flag].kind == TIME && strncmp(word, "--", 2) == 0 &&
            strncmp(word + 2, flags[flag].name, length) == 0 && word[2 + length] == ending)
            return true;
    }
    return false;
}

/* Copies the words, making one of the two that the shell makes of `--time 5 ns`. Returns their number. */
static int join_times(int argc, char **argv, char **joined) {
    int count = 0;
    for (int i = 0; i < argc; i++) {
        const bool is_time = is_time_flag(argv[i], '=') || (i > 0 && is_time_flag(argv[i - 1], '\0'));
        if (is_time && i + 1 < argc && hx_is_time_unit(argv[i + 1])) {
            joined[count++] = hx_format("%s %s", argv[i], argv[i + 1]);
            i++;
        } else {
            joined[count++] = hx_format("%s", argv[i]);
        }
    }
    return count;
}

static void free_texts(char **texts, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(texts[i]);
    free(texts);
}

hx_options hx_options_parse(int argc, char **argv) {
    struct poptOption table[HX_FLAG_COUNT + 1] = {0};
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        table[flag].longName = flags[flag].name;
        table[flag].argInfo = flags[flag].kind == SWITCH ? POPT_ARG_NONE : POPT_ARG_STRING;
        table[flag].val = (int)flag + 1;
    }
    table[HX_FLAG_HELP].shortName = 'h';
    hx_options options = {
        .setting_names = hx_must_allocate(calloc(argc, sizeof(char *))),
        .setting_values = hx_must_allocate(calloc(argc, sizeof(double))),
        .words = hx_must_allocate(calloc(argc, sizeof(char *))),
    };
    char **joined = hx_must_allocate(calloc(argc + 1, sizeof *joined));
    const int count = join_times(argc, argv, joined);
    for (int i = 1; i < count; i++) /* known first, so that any error is printed as asked */
        if (strcmp(joined[i], "--json") == 0)
            hx_report_use_json(true);

    poptContext parser = hx_must_allocate(poptGetContext("hrex", count, (const char **)joined, table, 0));
    int found = 0;
    while ((found = poptGetNextOpt(parser)) > 0)
        take_value(&options, found - 1, flags[found - 1].kind == SWITCH ? NULL : poptGetOptArg(parser));
    if (found != -1)
        hx_die_bad_input("%s: %s; see hrex --help", poptBadOption(parser, 0), poptStrerror(found));
    for (const char *word = NULL; (word = poptGetArg(parser));)
        options.words[options.word_count++] = hx_format("%s", word);
    poptFreeContext(parser);
    free_texts(joined, count);
    return options;
}

void hx_options_close(hx_options *options) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        free(options->text[flag]);
        free(options->atoms[flag].indices);
    }
    free_texts(options->setting_names, options->setting_count);
    free(options->setting_values);
    free_texts(options->words, options->word_count);
}

void hx_options_send(const hx_options *options, hx_flag_set chosen, hrex_request *request) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        const char *field = flags[flag].field;
        const flag_kind kind = flags[flag].kind;
        if (!field || !((options->given & chosen) >> flag & 1))
            continue;
        if (kind == SETTING)
            hrex_set_named_reals(request, field, (const char *const *)options->setting_names, options->setting_values,
                                 options->setting_count);
        else if (kind == TIME || kind == REAL)
            hrex_set_real(request, field, options->real[flag]);
        else if (kind == COUNT || kind == INTEGER)
            hrex_set_int(request, field, options->integer[flag]);
        else if (kind == ATOMS)
            hrex_set_ints(request, field, options->atoms[flag].indices, options->atoms[flag].count);
        else
            hrex_set_text(request, field, options->text[flag]);
    }
}

void hx_flags_print_help(FILE *stream, const char *command, hx_flag_set chosen) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        if (!(chosen >> flag & 1))
            continue;
        const char *value = flags[flag].value ? flags[flag].value : "", *help = flags[flag].help;
        for (size_t i = 0; i < sizeof other_meanings / sizeof *other_meanings; i++) {
            if (other_meanings[i].flag == flag && strcmp(other_meanings[i].command, command) == 0) {
                value = other_meanings[i].value;
                help = other_meanings[i].help;
            }
        }
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", flags[flag].name, value);
        fprintf(stream, "  %-27s %s\n", usage, help);
    }
}
