#include "python_tools.h"

#include "report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADVICE "Install it with pip, from hrex's wheel or checkout, or name a Python that has it in HREX_PYTHON"

static const struct {
    const char *name;
    const char *arguments;
    const char *help;
} tools[] = {
    {"plan", "--ligands SDF", "A network of ligands, set up by OpenFE for a campaign"},
    {"prepare", "INPUT...", "A System and a State from Amber, CHARMM, GROMACS or OpenFE"},
    {"verify", "SYSTEM STATE", "Compare hrexd's energies and forces with OpenMM's"},
    {"campaign", "NETWORK", "Run a network of transformations, and rank its ligands"},
    {"report", "FOLDER|JOB", "An HTML page about a run or a campaign"},
};
enum { TOOL_COUNT = sizeof tools / sizeof *tools };

/* Python's -m and -c would import from the current folder, whose files are the user's data. */
static char launcher[] = "import sys\n"
                         "sys.path[:] = filter(None, sys.path)\n"
                         "try:\n"
                         "    from hrex.__main__ import main\n"
                         "except ImportError as error:\n"
                         "    sys.exit(f\"hrex: {sys.argv[1]} needs the Python package hrex, \"\n"
                         "             f\"which {sys.executable} cannot import ({error}). " ADVICE "\")\n"
                         "sys.exit(main())\n";

void hx_python_tools_print_help(FILE *stream) {
    fputs("\nWith the Python package:\n", stream);
    for (size_t i = 0; i < TOOL_COUNT; i++)
        fprintf(stream, "  %-8s %-18s %s\n", tools[i].name, tools[i].arguments, tools[i].help);
}

static bool is_tool(const char *name) {
    for (size_t i = 0; i < TOOL_COUNT; i++)
        if (strcmp(tools[i].name, name) == 0)
            return true;
    return false;
}

static _Noreturn void become_python(char **words, size_t count) {
    char *named = getenv("HREX_PYTHON");
    char **command = (char **)hx_must_allocate(calloc(count + 4, sizeof *command));
    command[0] = named && *named ? named : "python3";
    command[1] = "-c";
    command[2] = launcher;
    for (size_t i = 0; i < count; i++)
        command[3 + i] = words[i];
    execvp(command[0], command);
    hx_die("internal", "%s needs the Python package hrex, but %s does not start (%s). " ADVICE, words[0], command[0],
           strerror(errno));
}

void hx_python_tools_forward(int argc, char **argv) {
    if (argc > 1 && is_tool(argv[1]))
        become_python(argv + 1, (size_t)argc - 1);
    if (argc > 2 && is_tool(argv[2]) && (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0))
        become_python((char *[]){argv[2], "--help"}, 2);
}
