/* Splits a table's text into lines and cells, however it was saved. All is in scratch memory. */
#ifndef HX_MODEL_SUPPORT_CELLS_H
#define HX_MODEL_SUPPORT_CELLS_H

#include "model/support/build.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int32_t number;   /* from 1 */
    const char *text; /* without a comment at its end; of a line that is all comment, what follows the "#" */
    bool is_comment;
} hx_line;

typedef struct {
    char *next;
    int32_t number;
} hx_line_reader;

/* The text is UTF-8, or UTF-16 with a byte-order mark. */
hx_line_reader hx_lines_open(hx_build *build, const char *text, size_t size);

/* Finds the next line that has more than spaces, quotes and separators. */
bool hx_lines_next(hx_line_reader *reader, hx_line *line);

/* Whether an unquoted `separator` is in the text. */
bool hx_has_separator(const char *text, char separator);

typedef struct {
    int count;
    char **cells; /* without padding or quotes */
} hx_cells;

/* A separator of ' ' stands for any run of spaces and tabs. */
hx_cells hx_cells_split(hx_build *build, const char *text, char separator);

#endif
