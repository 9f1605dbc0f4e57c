#include "options.h"

#include "input.h"
#include "quantity.h"
#include "report.h"

#include <ctype.h>
#include <popt.h>
#include <stdlib.h>
#include <string.h>

typedef enum { SWITCH, TEXT, CHOICE, DEVICE, SETTING, TIME, REAL, COUNT, INTEGER, ATOMS, TORSION, TEXTS } flag_kind;

typedef struct {
    const char *name;
    flag_kind kind;
    const char *value; /* for the help; a CHOICE lists its words here */
    const char *field; /* of a request, if the flag gives one as it is */
    const char *help;
    const char *unit;         /* which may follow a REAL */
    const char *default_text; /* if the help does not end with it */
} flag_description;

/* describe_run_flags adds the rest. */
static flag_description flags[HX_FLAG_COUNT] = {
/* clang-format off */
#define FLAG(id, ...) [HX_FLAG_##id] = {.name = __VA_ARGS__}
    FLAG(LADDER, "ladder", TEXT, "FILE", NULL, "a table with a header, and a row for each state"),
    FLAG(TABLES, "tables", TEXT, "FILE", NULL, "JSON with each state's own per-term and per-atom parameters"),
    FLAG(SET, "set", SETTING, "NAME=VALUE", "set", "a global parameter of the System; may be repeated"),
    FLAG(FORCES, "forces", TEXT, "FILE", NULL, "write the forces, in kJ/mol/nm, one atom a line"),
    FLAG(OVERLAP, "overlap", REAL, "X", "overlap", "that all neighbours are to have, from 0 to 1 (0.667)"),
    FLAG(MAX_STATES, "max-states", COUNT, "N", "max_states", "the most that the ladder may have (48)"),
    FLAG(TEMPERATURE, "temperature", REAL, "K", "temperature",
         "unless in the ladder (the State's, the barostat's, 300)", "K"),
    FLAG(PRESSURE, "pressure", REAL, "BAR", "pressure", "unless in the ladder (the State's, the barostat's)", "bar"),
    FLAG(OUT, "out", TEXT, "DIR", NULL, "the folder for the results, and for a private run's data"),
    FLAG(OUT_TABLES, "out-tables", TEXT, "FILE", NULL, "for the chosen states' tables, with --tables"),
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

static flag_kind kind_of(const hx_run_option *option) {
    switch (option->type) {
    case HX_OPTION_BOOL:
        return SWITCH;
    case HX_OPTION_INT:
        return option->range == HX_RANGE_POSITIVE ? COUNT : INTEGER;
    case HX_OPTION_REAL:
        return hx_run_option_is_time(option) ? TIME : REAL;
    case HX_OPTION_CHOICE:
        return CHOICE;
    case HX_OPTION_ATOMS:
        return ATOMS;
    case HX_OPTION_TORSIONS:
        return TORSION;
    case HX_OPTION_TEXTS:
        return TEXTS;
    }
    return TEXT;
}

static void describe_run_flags(void) {
    static char names[HX_RUN_OPTION_COUNT][HX_FLAG_NAME_BYTES];
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++) {
        const hx_run_option *option = &hx_run_option_table[i];
        flags[HX_FIRST_RUN_FLAG + i] = (flag_description){
            .name = hx_run_option_flag(option, names[i]),
            .kind = kind_of(option),
            .value = hx_run_option_placeholder(option),
            .field = option->name,
            .help = option->help,
            .unit = option->unit,
            .default_text = hx_run_option_default_text(option),
        };
    }
}

/* Where a command means something else by a flag. */
static const struct {
    const char *command;
    hx_flag flag;
    const char *value, *help;
} other_meanings[] = {
    {"ladder", HX_FLAG_LADDER, "FILE", "a table with a header, and the two or more rows to go through"},
    {"ladder", HX_RUN_FLAG(time), "T", "of sampling for each state, in each round (100ps)"},
    {"ladder", HX_RUN_FLAG(equilibrate), "T", "before that (a fifth of --time)"},
    {"ladder", HX_RUN_FLAG(exchange_every), "T", "between samples (0.5ps, or a hundredth of --time)"},
    {"ladder", HX_FLAG_OUT, "FILE", "for the chosen ladder (standard output)"},
    {"bench", HX_RUN_FLAG(replicas), "N", "the most copies to time (16)"},
    {"bench", HX_RUN_FLAG(time), "T", "for each row (a second's worth)"},
    {"extend", HX_RUN_FLAG(time), "T", "of sampling to add, for each state"},
    {"stop", HX_FLAG_LADDER, "N", "a ladder that hrex status lists, with its replicas and their requests"},
};

static bool stands_for(hx_flag listed, hx_flag flag) {
    return listed == flag || (listed == HX_ALL_RUN_FLAGS && flag >= HX_FIRST_RUN_FLAG);
}

bool hx_flag_is_among(hx_flag flag, const hx_flag *list) {
    for (; *list != HX_END_OF_FLAGS; list++)
        if (stands_for(*list, flag))
            return true;
    return false;
}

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

static void read_atoms(const char *label, const char *text, hx_index_list *atoms) {
    const hx_input file = text[0] == '@' ? hx_input_read(text + 1) : (hx_input){0};
    free(atoms->indices);
    atoms->indices = hx_parse_indices(label, file.bytes ? file.bytes : text, &atoms->count);
    free(file.bytes);
}

/* Unlike other flags, each one given adds to the list. */
static void add_torsion(const char *label, const char *text, hx_index_list *atoms) {
    atoms->indices = hx_must_allocate(reallocarray(atoms->indices, atoms->count + HX_TORSION_ATOMS, sizeof(int64_t)));
    hx_parse_torsion(label, text, atoms->indices + atoms->count);
    atoms->count += HX_TORSION_ATOMS;
}

static void add_text(const char *text, hx_word_list *list) {
    list->words = (char **)hx_must_allocate(reallocarray((void *)list->words, list->count + 1, sizeof *list->words));
    list->words[list->count++] = hx_format("%s", text);
}

static void take_value(hx_options *options, hx_flag flag, char *text) {
    char label[sizeof "--" + HX_FLAG_NAME_BYTES];
    snprintf(label, sizeof label, "--%s", flags[flag].name);
    options->given[flag] = true;
    free(options->text[flag]);
    options->text[flag] = text;
    const flag_kind kind = flags[flag].kind;
    if (kind != SWITCH && !*text)
        hx_die_bad_input("%s: the value is empty", label);
    if (kind == CHOICE || kind == DEVICE) {
        lower_case(text);
        if (kind == DEVICE && strncmp(text, "cuda:", strlen("cuda:")) == 0)
            hx_parse_integer("--device cuda:N", text + strlen("cuda:"), 0, 999);
        else if (!hx_is_choice(text, kind == DEVICE ? "auto|cpu|cuda" : flags[flag].value))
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
    } else if (kind == TORSION) {
        add_torsion(label, text, &options->atoms[flag]);
    } else if (kind == TEXTS) {
        add_text(text, &options->lists[flag]);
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
    describe_run_flags();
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
        free_texts(options->lists[flag].words, options->lists[flag].count);
    }
    free_texts(options->setting_names, options->setting_count);
    free(options->setting_values);
    free_texts(options->words, options->word_count);
}

static void send_torsions(hrex_request *request, const char *field, const hx_index_list *atoms) {
    hrex_begin_list(request, field);
    for (size_t i = 0; i < atoms->count; i += HX_TORSION_ATOMS)
        hrex_set_ints(request, NULL, atoms->indices + i, HX_TORSION_ATOMS);
    hrex_end(request);
}

static void send_texts(hrex_request *request, const char *field, const hx_word_list *list) {
    hrex_begin_list(request, field);
    for (size_t i = 0; i < list->count; i++)
        hrex_set_text(request, NULL, list->words[i]);
    hrex_end(request);
}

void hx_options_send(const hx_options *options, const hx_flag *chosen, hrex_request *request) {
    const hx_run_options defaults = hx_run_options_default();
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        const char *field = flags[flag].field;
        const flag_kind kind = flags[flag].kind;
        if (!field || !hx_has(options, flag) || !hx_flag_is_among(flag, chosen))
            continue;
        if (kind == SWITCH) /* one with a field is a run's option */
            hrex_set_bool(request, field, !*(const bool *)hx_run_option_value(hx_run_option_named(field), &defaults));
        else if (kind == TORSION)
            send_torsions(request, field, &options->atoms[flag]);
        else if (kind == TEXTS)
            send_texts(request, field, &options->lists[flag]);
        else if (kind == SETTING)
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

static void print_flag_help(FILE *stream, const char *command, hx_flag flag) {
    flag_description shown = flags[flag];
    for (size_t i = 0; i < sizeof other_meanings / sizeof *other_meanings; i++)
        if (other_meanings[i].flag == flag && strcmp(other_meanings[i].command, command) == 0)
            shown = (flag_description){.value = other_meanings[i].value, .help = other_meanings[i].help};
    char usage[64];
    snprintf(usage, sizeof usage, "--%s %s", flags[flag].name, shown.value ? shown.value : "");
    fprintf(stream, "  %-27s %s", usage, shown.help);
    if (shown.default_text)
        fprintf(stream, " (%s)", shown.default_text);
    fputc('\n', stream);
}

void hx_flags_print_help(FILE *stream, const char *command, const hx_flag *chosen) {
    for (; *chosen != HX_END_OF_FLAGS; chosen++)
        for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++)
            if (stands_for(*chosen, flag))
                print_flag_help(stream, command, flag);
}
