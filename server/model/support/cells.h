/* Splits a table's text into lines and cells, however it was saved. All is in scratch memory. */
#ifndef HX_MODEL_SUPPORT_CELLS_H
#define HX_MODEL_SUPPORT_CELLS_H

#include "base/build.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t number;    /* from 1 */
    const char *text;  /* without a comment at its end; of a line that is all comment, what follows the "#" */
    const char *whole; /* as it was written */
    bool is_comment;
} hx_line;

typedef struct {
    hx_build *build;
    char *next;
    int32_t number;
} hx_line_reader;

/* The text is UTF-8, or UTF-16 with a byte-order mark. */
hx_line_reader hx_lines_open(hx_build *build, const char *text, size_t size);

/* Finds the next line that has more than spaces, quotes and separators. A quoted cell may go on over several lines of
 * the file, which then count as one. */
bool hx_lines_next(hx_line_reader *reader, hx_line *line);

/* False for the one other kind of line that hx_lines_next finds: a run of "#", which may stand for a number. */
bool hx_line_has_text(const hx_line *line);

/* Whether an unquoted `separator` is in the text. */
bool hx_has_separator(const char *text, char separator);

typedef struct {
    int count;
    char **cells; /* without padding or quotes, and with spaces for line breaks */
} hx_cells;

/* A separator of ' ' stands for any run of spaces and tabs. */
hx_cells hx_cells_split(hx_build *build, const char *text, char separator);

#endif
