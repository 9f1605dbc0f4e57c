/* Splits a table's text into lines and cells, however it was saved. All is in scratch memory. */
#ifndef HX_MODEL_CSV_H
#define HX_MODEL_CSV_H

#include "base/build.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t number;    /* from 1 */
    const char *text;  /* without a comment at its end; of a line that is all comment, what follows the "#" */
    const char *whole; /* as it was written */
    bool is_comment;
} hx_csv_line;

typedef struct {
    hx_build *build;
    char *next;
    int32_t number;
} hx_csv_reader;

/* The text is UTF-8, or UTF-16 with a byte-order mark. */
hx_csv_reader hx_csv_open(hx_build *build, const char *text, size_t size);

/* Finds the next line that has more than spaces, quotes and separators. A quoted cell may go on over several lines of
 * the file, which then count as one. */
bool hx_csv_next_line(hx_csv_reader *reader, hx_csv_line *line);

/* False for the one other kind of line that hx_csv_next_line finds: a run of "#", which may stand for a number. */
bool hx_csv_line_has_text(const hx_csv_line *line);

/* Whether an unquoted `separator` is in the text. */
bool hx_csv_has_separator(const char *text, char separator);

typedef struct {
    int count;
    char **cells; /* without padding or quotes, and with spaces for line breaks */
} hx_csv_row;

/* A separator of ' ' stands for any run of spaces and tabs. */
hx_csv_row hx_csv_split(hx_build *build, const char *text, char separator);

#endif
