/* hrex: the command line of hrexd. */
#include "commands.h"
#include "python_tools.h"
#include "report.h"
#include "session.h"

#include <errno.h>
#include <string.h>

#define COMMON_FLAGS HX_FLAG_SERVER, HX_FLAG_SERVER_KEY, HX_FLAG_DEVICE, HX_FLAG_PRECISION, HX_FLAG_JSON, HX_FLAG_HELP
#define OUTPUT_FLAGS HX_FLAG_OUT, HX_FLAG_FRAMES_BY, HX_FLAG_NO_WRAP
#define STATE_FLAGS HX_FLAG_LADDER, HX_FLAG_TABLES, HX_FLAG_SET
#define CONDITION_FLAGS HX_FLAG_TEMPERATURE, HX_FLAG_PRESSURE
#define TAKES(...) HX_FLAGS(__VA_ARGS__, COMMON_FLAGS)

typedef struct {
    const char *name;
    const char *arguments;
    size_t argument_count;
    void (*run)(const hx_options *options);
    const hx_flag *flags;
    const char *help; /* NULL: it is not for users, and not listed */
} command;

static const command commands[] = {
    {"energy", "SYSTEM STATE", 2, hx_command_energy, TAKES(STATE_FLAGS, HX_FLAG_FORCES),
     "The potential energy and forces of one frame"},
    {"run", "SYSTEM STATE", 2, hx_command_run,
     TAKES(STATE_FLAGS, CONDITION_FLAGS, HX_ALL_RUN_FLAGS, OUTPUT_FLAGS, HX_FLAG_NAME, HX_FLAG_KEY, HX_FLAG_DETACH),
     "Replica exchange over a ladder, or plain dynamics"},
    {"ladder", "SYSTEM STATE", 2, hx_command_ladder,
     TAKES(STATE_FLAGS, CONDITION_FLAGS, HX_SEARCH_FLAGS, HX_FLAG_OUT, HX_FLAG_OUT_TABLES),
     "Choose the states between the rows of --ladder"},
    {"bench", "SYSTEM STATE", 2, hx_command_bench,
     TAKES(STATE_FLAGS, HX_RUN_FLAG(replicas), HX_RUN_FLAG(time), HX_RUN_FLAG(timestep),
           HX_RUN_FLAG(constraint_tolerance), HX_RUN_FLAG(minimize)),
     "Speed and memory against the number of replicas"},
    {"status", "", 0, hx_command_status, TAKES(HX_FLAG_WATCH, HX_FLAG_OUT), "The server's devices and queue"},
    {"jobs", "", 0, hx_command_jobs, TAKES(HX_FLAG_ALL, HX_FLAG_OUT), "Your jobs"},
    {"wait", "JOB", 1, hx_command_wait, TAKES(OUTPUT_FLAGS), "Follow a job to its end, and show its result"},
    {"results", "JOB", 1, hx_command_results, TAKES(OUTPUT_FLAGS, HX_FLAG_NO_ESTIMATE, HX_FLAG_DRY_RUN),
     "Show or save what a job has so far"},
    {"cancel", "JOB", 1, hx_command_control, TAKES(HX_FLAG_OUT), "End a job, and keep its samples"},
    {"pause", "JOB", 1, hx_command_control, TAKES(HX_FLAG_OUT), "Take a job off its device"},
    {"resume", "JOB", 1, hx_command_control, TAKES(OUTPUT_FLAGS), "Go on with a paused or cancelled job"},
    {"extend", "JOB", 1, hx_command_control, TAKES(HX_RUN_FLAG(time), OUTPUT_FLAGS), "Add --time of sampling to a job"},
    {"delete", "JOB", 1, hx_command_control, TAKES(HX_FLAG_OUT), "Remove an ended job, and all that it stored"},
    {"stop", "", 0, hx_command_stop, TAKES(HX_FLAG_REQUEST, HX_FLAG_LADDER, HX_FLAG_USER),
     "Free a device of a client's request or replicas"},
    {"usage", "", 0, hx_command_usage, TAKES(HX_FLAG_DAYS), "Device hours by user"},
    {"keygen", "", 0, hx_command_keygen, HX_FLAGS(COMMON_FLAGS), "Make your key for tcp servers"},
    {"private-daemon", "", 0, hx_command_private_daemon, TAKES(HX_FLAG_OUT), NULL},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_overview(FILE *stream) {
    fputs("Usage: hrex COMMAND [OPTION]...\n\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (commands[i].help)
            fprintf(stream, "  %-7s %-19s %s\n", commands[i].name, commands[i].arguments, commands[i].help);
    hx_python_tools_print_help(stream);
    fputs("\nSYSTEM and STATE are OpenMM's XML, plain or compressed. For a command's options: hrex COMMAND --help\n\n",
          stream);
    hx_flags_print_help(stream, "", HX_FLAGS(COMMON_FLAGS, HX_FLAG_VERSION));
}

static void print_command_help(const command *chosen) {
    printf("Usage: hrex %s %s%s[OPTION]...\n%s. Defaults are in brackets.\n\n", chosen->name, chosen->arguments,
           chosen->argument_count ? " " : "", chosen->help ? chosen->help : "For the Python package only");
    hx_flags_print_help(stdout, chosen->name, chosen->flags);
}

static const command *find_command(const char *name) {
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    hx_die_bad_input("'%s' is not a command; see hrex --help", name);
}

static void check_usage(const command *chosen, const hx_options *options) {
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++)
        if (hx_has(options, flag) && !hx_flag_is_among(flag, chosen->flags))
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
    hx_python_tools_forward(argc, argv);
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
