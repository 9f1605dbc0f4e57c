#include "report.h"

#include "proto/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 8192 };

static bool use_json;
static bool line_is_in_place;
static bool blames_run;
static void (*failure_cleanup)(void);

void hx_report_use_json(bool json) {
    use_json = json;
}

void hx_report_on_failure(void (*cleanup)(void)) {
    failure_cleanup = cleanup;
}

void hx_report_blame_run(void) {
    blames_run = true;
}

static void print_line(FILE *stream, const char *format, va_list arguments) {
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    hx_text_make_printable(line);
    fprintf(stream, "%s\n", line);
}

void hx_say_in_place(const char *line) {
    char printable[LINE_BYTES];
    snprintf(printable, sizeof printable, "%s", line);
    hx_text_make_printable(printable);
    fprintf(stderr, "\r%s\033[K", printable);
    line_is_in_place = line[0] != '\0';
}

void hx_say(const char *format, ...) {
    if (line_is_in_place)
        hx_say_in_place("");
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, format, arguments);
    va_end(arguments);
}

void hx_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, format, arguments);
    va_end(arguments);
}

static int exit_status_of(const char *code) {
    static const char *const faults_of_input[] = {"bad_input",      "bad_request", "unsupported",
                                                  "limit_exceeded", "not_found",   "box_too_small"};
    for (size_t i = 0; i < sizeof faults_of_input / sizeof *faults_of_input; i++)
        if (strcmp(code, faults_of_input[i]) == 0)
            return HX_EXIT_BAD_INPUT;
    return HX_EXIT_FAILED;
}

static void print_json_error(const char *code, char *message) {
    json_t *text = json_string(message);
    if (!text) { /* a file's name need not be UTF-8 */
        for (char *c = message; *c; c++)
            if (*c & 0x80)
                *c = '?';
        text = json_string(message);
    }
    hx_print_json(json_pack("{s:{s:s,s:o}}", "error", "code", code, "message", text));
}

void hx_die(const char *code, const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hx_say("hrex: %s", message);
    if (use_json)
        print_json_error(code, message);
    const int status = blames_run ? HX_EXIT_FAILED : exit_status_of(code);
    if (failure_cleanup)
        failure_cleanup();
    fflush(NULL);
    _exit(status);
}

void *hx_must_allocate(void *memory) {
    if (!memory)
        hx_die("out_of_memory", "out of memory");
    return memory;
}

char *hx_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return hx_must_allocate(length < 0 ? NULL : text);
}

bool hx_is_terminal(int descriptor) {
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *hx_json_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t hx_json_int(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

double hx_json_number(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double hx_json_real(const json_t *object, const char *key) {
    return hx_json_number(json_object_get(object, key));
}

json_t *hx_json_rows(const double *values, size_t row_count, size_t column_count) {
    json_t *rows = json_array();
    for (size_t i = 0; i < row_count; i++) {
        json_t *row = json_array();
        for (size_t column = 0; column < column_count; column++)
            json_array_append_new(row, json_real(*values++));
        json_array_append_new(rows, row);
    }
    return rows;
}

bool hx_say_device(const json_t *reply) {
    if (!*hx_json_text(reply, "device"))
        return false;
    hx_say("Device: %s (%s), %s precision", hx_json_text(reply, "device"), hx_json_text(reply, "model"),
           hx_json_text(reply, "precision"));
    return true;
}

void hx_say_notes(const json_t *system) {
    const json_t *notes = json_object_get(system, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        hx_say("note: %s", json_string_value(json_array_get(notes, i)));
}

void hx_write_json(FILE *stream, const json_t *object) {
    json_dumpf(object, stream, JSON_INDENT(1) | JSON_ENSURE_ASCII);
    fputc('\n', stream);
}

void hx_print_json(json_t *object) {
    hx_write_json(stdout, object);
    json_decref(object);
}
