/* The files that an admin types, which are the settings and the authorised keys: their lines, words and users' names.
 * They decide who gets in, so what could be read in two ways is refused. */
#ifndef HX_CONFIG_TYPED_FILE_H
#define HX_CONFIG_TYPED_FILE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *text;
    size_t size;
    size_t next; /* where the next line starts */
    int line;    /* the number of the last one */
} hx_typed_file;

/* Reads the whole file. Close it whether or not this succeeds. */
hx_status hx_typed_file_open(hx_typed_file *file, const char *path, hx_error *error);
void hx_typed_file_close(hx_typed_file *file);

/* The next line, which the caller may change, or NULL. A line ends in LF, CRLF or CR, and may start with a BOM. */
char *hx_typed_file_next(hx_typed_file *file);

/* Refuses a character that would make an editor show another line than the one that is read, in a comment too. */
hx_status hx_typed_line_check(const char *line, hx_error *error);

/* Past any blanks: tabs, and spaces of every width. */
char *hx_skip_blanks(char *text);
void hx_trim_blanks(char *text);

/* Whether a word that would start here is a comment, or the line's end. */
static inline bool hx_ends_words(const char *text) {
    return *text == '\0' || *text == '#' || *text == ';';
}

/* Cuts out the next word, without any quotes around it, and moves the cursor on. A word ends at a blank or at one of
 * `separators`. `word` is NULL at a comment and at the line's end. */
hx_status hx_next_word(char **cursor, const char *separators, char **word, hx_error *error);

/* Refuses what is not UTF-8, and a character that cannot be seen or told from a space. */
hx_status hx_visible_text_check(const char *text, hx_error *error);

/* Refuses what is likelier a remark, a group or a slip than a user's name. */
hx_status hx_user_name_check(const char *name, hx_error *error);

#endif
