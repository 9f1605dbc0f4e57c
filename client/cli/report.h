/* What hrex says on standard error, and how it ends when something is wrong. */
#ifndef HX_CLI_REPORT_H
#define HX_CLI_REPORT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { HX_EXIT_FAILED = 1, HX_EXIT_BAD_INPUT = 2 };

#define HX_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

/* With `json`, a failure also prints {"error": {"code", "message"}} on standard output. */
void hx_report_use_json(bool json);

/* Sets what must be undone before a failure ends the program. */
void hx_report_on_failure(void (*cleanup)(void));

/* From here on a failure is not that of the input, whatever its code. */
void hx_report_blame_run(void);

/* A line for the user, on standard error. No character that could steer a terminal gets through, here or in the next
 * two, since a line may hold what other users or a server wrote. */
void hx_say(const char *format, ...) HX_PRINTF(1);

/* A line on standard output. */
void hx_print(const char *format, ...) HX_PRINTF(1);

/* A line that the next one overwrites. Only for a terminal. */
void hx_say_in_place(const char *line);

/* `code` is one of the protocol's error codes; the exit status follows from it. */
_Noreturn void hx_die(const char *code, const char *format, ...) HX_PRINTF(2);

#define hx_die_bad_input(...) hx_die("bad_input", __VA_ARGS__)

/* Returns `memory`, unless it is NULL. */
void *hx_must_allocate(void *memory) __attribute__((returns_nonnull));

/* The caller frees the text. */
char *hx_format(const char *format, ...) HX_PRINTF(1);

/* Whether it is a terminal that can move its cursor. */
bool hx_is_terminal(int descriptor);

/* ---- Replies as JSON ---- */

/* Each gives "", 0 or NaN for a member that is missing or null. */
const char *hx_json_text(const json_t *object, const char *key);
int64_t hx_json_int(const json_t *object, const char *key);
double hx_json_real(const json_t *object, const char *key);
double hx_json_number(const json_t *value);

/* A new list of lists, from finite values[row_count][column_count]. */
json_t *hx_json_rows(const double *values, size_t row_count, size_t column_count);

/* Says where a job or ladder runs. False if it has no device yet. */
bool hx_say_device(const json_t *reply);

/* Says the `notes` of a System's description. */
void hx_say_notes(const json_t *system);

/* In ASCII, so that no text in it can control a terminal. */
void hx_write_json(FILE *stream, const json_t *object);

/* To standard output. Takes over the reference. */
void hx_print_json(json_t *object);

#endif
