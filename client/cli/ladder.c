/* hrex ladder: asks the server for one round after another, and writes the ladder that it ends with. */
#include "commands.h"
#include "report.h"
#include "resident.h"
#include "tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static size_t state_count_of(const hrex_value *reply) {
    return hrex_count(hrex_get(reply, "path"));
}

static double least_overlap_of(const hrex_value *reply) {
    const hrex_value *overlaps = hrex_get(reply, "overlaps");
    double least = 1;
    for (size_t i = 0; i < hrex_count(overlaps); i++)
        least = fmin(least, hrex_as_real(hrex_item(overlaps, i), 0));
    return least;
}

/* `before` is the reply of the last round, or NULL. */
static hrex_value *ask_for_round(const hx_resident *rows, const hrex_value *before) {
    hrex_request *request = hrex_request_new(hx_client(), "choose_ladder");
    size_t size = 0;
    const void *search = hrex_as_data(hrex_get(before, "search"), &size);
    hrex_set_int(request, "ladder", hx_json_int(rows->ladder, "ladder"));
    hrex_set_data(request, "frame", rows->inputs.state.bytes, rows->inputs.state.size);
    hrex_set_data(request, "search", search, size);
    hx_options_send(rows->options, HX_FLAGS(HX_SEARCH_FLAGS), request);
    return hx_ask(request);
}

static hrex_value *search(const hx_resident *rows) {
    hrex_value *reply = NULL;
    do {
        hrex_value *before = reply;
        reply = ask_for_round(rows, before);
        hrex_reply_free(before);
        hx_say("Round %" PRId64 ": %zu states, least overlap %.3f", hrex_as_int(hrex_get(reply, "rounds"), 0),
               state_count_of(reply), least_overlap_of(reply));
    } while (!hrex_as_bool(hrex_get(reply, "done"), true));
    return reply;
}

/* ---- The result ---- */

/* A list of rows, each a list with a number for each of `columns`. */
static json_t *rows_of(const hrex_value *reply) {
    const size_t columns = hrex_count(hrex_get(reply, "columns"));
    double *values = hx_reply_array(reply, "values", state_count_of(reply) * columns * sizeof *values);
    json_t *rows = hx_json_rows(values, state_count_of(reply), columns);
    free(values);
    return rows;
}

/* Frees the reply. */
static json_t *result_of(const hx_resident *rows, hrex_value *reply) {
    json_t *result = hx_resident_describe(rows);
    json_object_set_new(result, "least_overlap", json_real(least_overlap_of(reply)));
    json_object_set_new(result, "rows", rows_of(reply));
    json_t *fields = hx_reply_to_json(reply);
    static const char *const kept[] = {"columns", "path",   "overlaps", "overlap",
                                       "reached", "rounds", "seed",     "warnings"};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        json_object_set(result, kept[i], json_object_get(fields, kept[i]));
    json_decref(fields);
    return result;
}

/* In 15 digits, unless it takes 17 to read back the same. */
static void write_number(FILE *stream, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    fprintf(stream, "%.*g", strtod(text, NULL) == value ? 15 : 17, value);
}

static void write_line(FILE *stream, const json_t *values) {
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        if (json_is_string(value))
            fputs(json_string_value(value), stream);
        else
            write_number(stream, json_number_value(value));
        fputc(i + 1 < json_array_size(values) ? '\t' : '\n', stream);
    }
}

static void write_ladder(FILE *stream, const json_t *result) {
    const json_t *rows = json_object_get(result, "rows");
    write_line(stream, json_object_get(result, "columns"));
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_line(stream, json_array_get(rows, i));
}

static void write_tables(hx_output *output, const hx_resident *rows, const hrex_value *reply) {
    json_t *tables = hx_tables_of_reply(reply, rows->system, state_count_of(reply));
    json_dumpf(tables, output->stream, JSON_COMPACT);
    fputc('\n', output->stream);
    hx_output_close(output);
    json_decref(tables);
}

static void say_summary(const json_t *result) {
    size_t i = 0;
    const json_t *warning = NULL;
    json_array_foreach(json_object_get(result, "warnings"), i, warning) {
        hx_say("warning: %s", json_string_value(warning));
    }
    hx_say("Chose %zu states, whose neighbours overlap by at least %.3f (the target is %g), with seed %" PRId64,
           json_array_size(json_object_get(result, "rows")), hx_json_real(result, "least_overlap"),
           hx_json_real(result, "overlap"), hx_json_int(result, "seed"));
}

/* ---- The command ---- */

static void check_flags(const hx_options *options) {
    if (!hx_has(options, HX_FLAG_LADDER) && !hx_has(options, HX_FLAG_TABLES))
        hx_die_bad_input("ladder needs --ladder FILE, with the two or more rows to choose states between");
    if (hx_has(options, HX_FLAG_TABLES) != hx_has(options, HX_FLAG_OUT_TABLES))
        hx_die_bad_input("--tables and --out-tables go together: the states between tables need tables of their own");
}

/* Before the search, so that a path that cannot be written does not cost its result. */
static hx_output open_early(const hx_options *options, hx_flag flag) {
    return hx_has(options, flag) ? hx_output_open(options, flag, NULL) : (hx_output){0};
}

void hx_command_ladder(const hx_options *options) {
    check_flags(options);
    static hx_options without_folder; /* the session would take --out for one, and keeps these to its end */
    without_folder = *options;
    without_folder.text[HX_FLAG_OUT] = NULL;
    hx_resident rows = hx_resident_open(&without_folder);
    hx_output ladder = open_early(options, HX_FLAG_OUT), tables = open_early(options, HX_FLAG_OUT_TABLES);
    hx_say_notes(rows.system);
    hrex_value *reply = search(&rows);
    if (tables.stream)
        write_tables(&tables, &rows, reply);
    json_t *result = result_of(&rows, reply);
    if (ladder.stream) {
        write_ladder(ladder.stream, result);
        hx_output_close(&ladder);
    }
    say_summary(result);
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(result));
    else if (!hx_has(options, HX_FLAG_OUT))
        write_ladder(stdout, result);
    json_decref(result);
    hx_resident_close(&rows);
}
