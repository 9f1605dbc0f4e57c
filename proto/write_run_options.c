/* Prints what the table of run options gives in other languages: `write_run_options python` is the module
 * hrex._run_options, and `write_run_options markdown` the reference page. `make options` puts both in place. */
#include "proto/run_options.h"

#include <stdio.h>
#include <string.h>

static const hx_run_option *const table_end = hx_run_option_table + HX_RUN_OPTION_COUNT;

static const struct {
    const char *name, *in_python, *in_protocol;
} types[] = {
    [HX_OPTION_BOOL] = {"bool", "bool", "bool"},
    [HX_OPTION_INT] = {"int", "int", "int"},
    [HX_OPTION_REAL] = {"real", "Any", "real"},
    [HX_OPTION_CHOICE] = {"choice", "str", "name"},
    [HX_OPTION_ATOMS] = {"atoms", "Sequence[int] | NDArray[Any]", "[int]"},
    [HX_OPTION_TORSIONS] = {"torsions", "Sequence[Sequence[int]] | NDArray[Any]", "[[int]], in fours"},
    [HX_OPTION_TEXTS] = {"texts", "Sequence[str]", "[name]"},
};

/* ---- Python ---- */

static void print_python_row(const hx_run_option *option) {
    char flag[HX_FLAG_NAME_BYTES];
    printf("    \"%s\": Option(\n        type=\"%s\",\n", option->name, types[option->type].name);
    printf("        flag=\"--%s\",\n", hx_run_option_flag(option, flag));
    if (option->type == HX_OPTION_BOOL)
        printf("        switches_to=%s,\n", option->initial && strcmp(option->initial, "true") == 0 ? "False" : "True");
    else
        printf("        placeholder=\"%s\",\n", hx_run_option_placeholder(option));
    if (option->unit)
        printf("        unit=\"%s\",\n", option->unit);
    if (option->in_campaigns)
        printf("        in_campaigns=True,\n");
    printf("    ),\n");
}

static void print_python(void) {
    puts("\"\"\"The options of a run. `make options` writes this from proto/run_options.def: change that.\"\"\"\n\n"
         "from collections.abc import Sequence\n"
         "from typing import Any, NamedTuple, TypedDict\n\n"
         "from numpy.typing import NDArray\n\n\n"
         "class Option(NamedTuple):\n"
         "    type: str\n"
         "    flag: str\n"
         "    placeholder: str | None = None\n"
         "    switches_to: bool | None = None\n"
         "    unit: str | None = None\n"
         "    in_campaigns: bool = False\n\n\n"
         "class RunKeywords(TypedDict, total=False):\n"
         "    \"\"\"All but the time, which is required. A real may be a quantity.\"\"\"\n");
    for (const hx_run_option *option = hx_run_option_table; option < table_end; option++) {
        if (option != &hx_run_option_table[HX_REQUIRED_RUN_OPTION])
            printf("    %s: %s%s\n", option->name, types[option->type].in_python,
                   option->type == HX_OPTION_REAL ? "" : " | None");
    }
    puts("\n\nOPTIONS = {");
    for (const hx_run_option *option = hx_run_option_table; option < table_end; option++) {
        print_python_row(option);
    }
    puts("}");
}

/* ---- Markdown ---- */

static void print_in_cell(const char *text) {
    for (; *text; text++)
        printf(*text == '|' ? "\\%c" : "%c", *text);
}

static const char *range_text(const hx_run_option *option) {
    static const char *const texts[] = {
        [HX_RANGE_NOT_NEGATIVE] = ", ≥ 0",
        [HX_RANGE_POSITIVE] = ", > 0",
        [HX_RANGE_FRACTION] = ", > 0 and < 1",
        [HX_RANGE_ANY] = "",
    };
    return option->type == HX_OPTION_INT || option->type == HX_OPTION_REAL ? texts[option->range] : "";
}

static void print_markdown_row(const hx_run_option *option) {
    char flag[HX_FLAG_NAME_BYTES];
    const bool is_switch = option->type == HX_OPTION_BOOL;
    printf("| `--%s%s", hx_run_option_flag(option, flag), is_switch ? "" : " ");
    print_in_cell(hx_run_option_placeholder(option));
    printf("` | `%s` | %s%s", option->name, types[option->type].in_protocol, range_text(option));
    if (option->unit)
        printf(", in %s", option->unit);
    const char *initial = option->initial ? option->initial : "false";
    printf(" | %s | %s%s%s |\n", is_switch ? initial : hx_run_option_default_text(option),
           is_switch ? "the flag: " : "", option->help, option->remark ? option->remark : "");
}

static void print_markdown(void) {
    puts("<!-- `make options` writes this page from proto/run_options.def and proto/write_run_options.c. -->\n"
         "# A run's options\n\n"
         "Each is a flag of [`hrex run`](cli.md#run), a keyword of [`hrex.run`](python.md), and a field of the "
         "protocol's\n"
         "[submit](../proto/README.md#submit). Those pages say how to give the states, the device and the labels.\n\n"
         "A time is rounded to whole iterations, and gets at least one unless it is 0. Atoms are numbered from 0; a "
         "LIST\n"
         "is as in `0-42,57`, or `@FILE` that holds such a list. A move's settings are refused without its atoms.\n\n"
         "| flag | keyword and field | type | default | |\n"
         "|---|---|---|---|---|");
    for (const hx_run_option *option = hx_run_option_table; option < table_end; option++) {
        print_markdown_row(option);
    }
}

int main(int argc, char **argv) {
    if (argc != 2 || !hx_is_choice(argv[1], "python|markdown")) {
        fputs("Usage: write_run_options python|markdown\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], "python") == 0)
        print_python();
    else
        print_markdown();
    return fflush(stdout) != 0;
}
