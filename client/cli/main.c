/* hrex: the command line of hrexd. */
#include "commands.h"
#include "report.h"
#include "session.h"

#include <errno.h>
#include <string.h>

#define COMMON_FLAGS                                                                                                   \
    (HX_WITH(SERVER) | HX_WITH(SERVER_KEY) | HX_WITH(DEVICE) | HX_WITH(PRECISION) | HX_WITH(JSON) | HX_WITH(HELP))
#define OUTPUT_FLAGS (HX_WITH(OUT) | HX_WITH(FRAMES_BY) | HX_WITH(NO_WRAP))
#define STATE_FLAGS (HX_WITH(LADDER) | HX_WITH(TABLES) | HX_WITH(SET))
#define SAMPLING_FLAGS                                                                                                 \
    (HX_WITH(TIME) | HX_WITH(EQUILIBRATE) | HX_WITH(TIMESTEP) | HX_WITH(EXCHANGE_EVERY) | HX_WITH(TEMPERATURE) |       \
     HX_WITH(PRESSURE) | HX_WITH(FRICTION) | HX_WITH(CONSTRAINT_TOLERANCE) | HX_WITH(SEED) | HX_WITH(NO_MINIMIZE))
#define MOVE_FLAGS                                                                                                     \
    (HX_WITH(LOCAL_ATOMS) | HX_WITH(LOCAL_STEPS) | HX_WITH(LOCAL_MOVE_STEPS) | HX_WITH(LOCAL_MIN_RADIUS) |             \
     HX_WITH(LOCAL_MAX_RADIUS) | HX_WITH(LOCAL_STIFFNESS) | HX_WITH(WATER_ATOMS) | HX_WITH(WATER_RADIUS) |             \
     HX_WITH(WATER_EVERY) | HX_WITH(WATER_PROPOSALS) | HX_WITH(WATER_CHAIN_PROPOSALS))
#define RUN_FLAGS                                                                                                      \
    (STATE_FLAGS | SAMPLING_FLAGS | MOVE_FLAGS | OUTPUT_FLAGS | HX_WITH(REPLICAS) | HX_WITH(UNTIL_ERROR) |             \
     HX_WITH(MIN_TIME) | HX_WITH(NEARBY_STATES) | HX_WITH(FRAMES_EVERY) | HX_WITH(FRAMES_ATOMS) | HX_WITH(NAME) |      \
     HX_WITH(KEY) | HX_WITH(DETACH))

typedef struct {
    const char *name;
    const char *arguments;
    size_t argument_count;
    void (*run)(const hx_options *options);
    hx_flag_set flags;
    const char *help;
} command;

static const command commands[] = {
    {"energy", "SYSTEM STATE", 2, hx_command_energy, STATE_FLAGS | HX_WITH(FORCES),
     "The potential energy and forces of one frame"},
    {"run", "SYSTEM STATE", 2, hx_command_run, RUN_FLAGS, "Replica exchange over a ladder, or plain dynamics"},
    {"ladder", "SYSTEM STATE", 2, hx_command_ladder,
     STATE_FLAGS | SAMPLING_FLAGS | HX_WITH(OVERLAP) | HX_WITH(MAX_STATES) | HX_WITH(OUT) | HX_WITH(OUT_TABLES),
     "Choose the states between the rows of --ladder"},
    {"bench", "SYSTEM STATE", 2, hx_command_bench,
     STATE_FLAGS | HX_WITH(REPLICAS) | HX_WITH(TIME) | HX_WITH(TIMESTEP) | HX_WITH(CONSTRAINT_TOLERANCE) |
         HX_WITH(NO_MINIMIZE),
     "Speed and memory against the number of replicas"},
    {"status", "", 0, hx_command_status, HX_WITH(WATCH) | HX_WITH(OUT), "The server's devices and queue"},
    {"jobs", "", 0, hx_command_jobs, HX_WITH(ALL) | HX_WITH(OUT), "Your jobs"},
    {"wait", "JOB", 1, hx_command_wait, OUTPUT_FLAGS, "Follow a job to its end, and show its result"},
    {"results", "JOB", 1, hx_command_results, OUTPUT_FLAGS | HX_WITH(NO_ESTIMATE) | HX_WITH(DRY_RUN),
     "Show or save what a job has so far"},
    {"cancel", "JOB", 1, hx_command_control, HX_WITH(OUT), "End a job, and keep its samples"},
    {"pause", "JOB", 1, hx_command_control, HX_WITH(OUT), "Take a job off its device"},
    {"resume", "JOB", 1, hx_command_control, OUTPUT_FLAGS, "Go on with a paused or cancelled job"},
    {"extend", "JOB", 1, hx_command_control, HX_WITH(TIME) | OUTPUT_FLAGS, "Add --time of sampling to a job"},
    {"delete", "JOB", 1, hx_command_control, HX_WITH(OUT), "Remove an ended job, and all that it stored"},
    {"stop", "", 0, hx_command_stop, HX_WITH(REQUEST) | HX_WITH(LADDER) | HX_WITH(USER),
     "Free a device of a client's request or replicas"},
    {"usage", "", 0, hx_command_usage, HX_WITH(DAYS), "Device hours by user"},
    {"keygen", "", 0, hx_command_keygen, 0, "Make your key for tcp servers"},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_overview(FILE *stream) {
    fputs("Usage: hrex COMMAND [OPTION]...\n\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-7s %-19s %s\n", commands[i].name, commands[i].arguments, commands[i].help);
    fputs("\nSYSTEM and STATE are OpenMM's XML, plain or compressed. For a command's options: hrex COMMAND --help\n\n",
          stream);
    hx_flags_print_help(stream, "", COMMON_FLAGS | HX_WITH(VERSION));
}

static void print_command_help(const command *chosen) {
    printf("Usage: hrex %s %s%s[OPTION]...\n%s. Defaults are in brackets.\n\n", chosen->name, chosen->arguments,
           chosen->argument_count ? " " : "", chosen->help);
    hx_flags_print_help(stdout, chosen->name, chosen->flags | COMMON_FLAGS);
}

static const command *find_command(const char *name) {
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    hx_die_bad_input("'%s' is not a command; see hrex --help", name);
}

static void check_usage(const command *chosen, const hx_options *options) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++)
        if (hx_has(options, flag) && !((chosen->flags | COMMON_FLAGS) >> flag & 1))
            hx_die_bad_input("--%s is not an option of %s; see hrex %s --help", hx_flag_name(flag), chosen->name,
                             chosen->name);
    if (options->word_count <= chosen->argument_count)
        hx_die_bad_input("%s needs %s; see hrex %s --help", chosen->name, chosen->arguments, chosen->name);
    if (options->word_count > chosen->argument_count + 1)
        hx_die_bad_input("'%s' is one argument too many for %s; see hrex %s --help",
                         options->words[chosen->argument_count + 1], chosen->name, chosen->name);
}

static int dispatch(const hx_options *options) {
    const size_t first = options->word_count > 0 && strcmp(options->words[0], "help") == 0;
    const bool wants_help = first > 0 || hx_has(options, HX_FLAG_HELP);
    if (hx_has(options, HX_FLAG_VERSION)) {
        printf("hrex %s\n", hrex_version());
    } else if (options->word_count == first) {
        print_overview(wants_help ? stdout : stderr);
        return wants_help ? 0 : HX_EXIT_BAD_INPUT;
    } else if (wants_help) {
        print_command_help(find_command(options->words[first]));
    } else {
        const command *chosen = find_command(options->words[0]);
        check_usage(chosen, options);
        chosen->run(options);
    }
    return 0;
}

static void end_after_failure(void) {
    hx_session_end();
}

int main(int argc, char **argv) {
    hx_report_on_failure(end_after_failure);
    hx_options options = hx_options_parse(argc, argv);
    int status = dispatch(&options);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        if (errno != EPIPE)
            hx_say("hrex: cannot write to standard output: %s", strerror(errno));
        status = HX_EXIT_FAILED;
    }
    if (!hx_session_end()) {
        hx_say("hrex: the private daemon did not end cleanly");
        status = HX_EXIT_FAILED;
    }
    hx_options_close(&options);
    return status;
}
