#include "config/typed_file.h"

#include "proto/text.h"
#include "store/store.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 16 << 20, BYTE_ORDER_MARK = 0xfeff };

/* The character at `text`, and its length; 0 at the end, or if it is not UTF-8. */
static size_t decode(const char *text, uint32_t *code) {
    return *text ? hx_utf8_decode((const unsigned char *)text, strnlen(text, 4), code) : 0;
}

/* ---- Lines ---- */

hx_status hx_typed_file_open(hx_typed_file *file, const char *path, hx_error *error) {
    *file = (hx_typed_file){.text = calloc(MOST_BYTES + 1, 1)};
    FILE *stream = file->text ? fopen(path, "re") : NULL;
    if (!stream)
        return hx_fail(error, HX_BAD_INPUT, "%s: %s", path, strerror(errno));
    file->size = fread(file->text, 1, MOST_BYTES, stream);
    const int problem = ferror(stream) ? errno : 0;
    fclose(stream);
    if (problem)
        return hx_fail(error, HX_BAD_INPUT, "%s: %s", path, strerror(problem));
    if (file->size == MOST_BYTES)
        return hx_fail(error, HX_BAD_INPUT, "%s: it must have fewer than %d bytes", path, MOST_BYTES);
    if (strlen(file->text) == file->size)
        return HX_OK;
    file->size = strlen(file->text) + 1;
    while (hx_typed_file_next(file))
        continue;
    return hx_fail(error, HX_BAD_INPUT, "%s, line %d: it has a NUL byte, as UTF-16 does; save the file as UTF-8", path,
                   file->line);
}

void hx_typed_file_close(hx_typed_file *file) {
    free(file->text);
    *file = (hx_typed_file){0};
}

char *hx_typed_file_next(hx_typed_file *file) {
    if (file->next >= file->size)
        return NULL;
    char *line = file->text + file->next;
    char *end = line + strcspn(line, "\r\n");
    file->next = (size_t)(end - file->text) + (strncmp(end, "\r\n", 2) == 0 ? 2 : 1);
    file->line++;
    *end = '\0';
    uint32_t code = 0;
    for (size_t size; (size = decode(line, &code)) > 0 && code == BYTE_ORDER_MARK;)
        line += size;
    return line;
}

hx_status hx_typed_line_check(const char *line, hx_error *error) {
    while (*line) {
        uint32_t code = 0;
        const size_t size = decode(line, &code);
        if (size > 0 && code != '\t' && hx_printable_span(line, size) == 0)
            return hx_fail(error, HX_BAD_INPUT, "it has the control character U+%04X; remove that", code);
        line += size > 0 ? size : 1;
    }
    return HX_OK;
}

/* ---- Words ---- */

static bool is_wide_space(uint32_t code) {
    return code == 0xa0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x205f ||
           code == 0x3000;
}

static bool is_invisible(uint32_t code) {
    return code == 0xad || code == 0x34f || code == 0x180e || (code >= 0x200b && code <= 0x200d) ||
           (code >= 0x2060 && code <= 0x206f) || code == 0x3164 || (code >= 0xfe00 && code <= 0xfe0f) ||
           code == BYTE_ORDER_MARK || (code >= 0xe0000 && code <= 0xe0fff);
}

/* The length of the blank at `text`, or 0. */
static size_t blank_size(const char *text) {
    uint32_t code = 0;
    const size_t size = decode(text, &code);
    return code == ' ' || code == '\t' || is_wide_space(code) ? size : 0;
}

char *hx_skip_blanks(char *text) {
    for (size_t size; (size = blank_size(text)) > 0;)
        text += size;
    return text;
}

void hx_trim_blanks(char *text) {
    char *end = text;
    while (*(text = hx_skip_blanks(text)))
        end = ++text;
    *end = '\0';
}

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

static bool is_word_end(const char *text, const char *separators) {
    return !*text || blank_size(text) > 0 || is_one_of(*text, separators);
}

hx_status hx_next_word(char **cursor, const char *separators, char **word, hx_error *error) {
    char *start = hx_skip_blanks(*cursor);
    while (is_one_of(*start, separators))
        start = hx_skip_blanks(start + 1);
    *cursor = start;
    *word = NULL;
    if (hx_ends_words(start))
        return HX_OK;
    char *end = start;
    if (is_one_of(*start, "\"'")) {
        end = strchr(start + 1, *start);
        if (!end || !is_word_end(end + 1, separators))
            return hx_fail(error, HX_BAD_INPUT, "a quote must close at the end of its word");
        start++;
    } else {
        while (!is_word_end(end, separators))
            end++;
    }
    *cursor = end + (blank_size(end) > 0 ? blank_size(end) : *end != '\0');
    *end = '\0';
    *word = start;
    return HX_OK;
}

hx_status hx_visible_text_check(const char *text, hx_error *error) {
    for (const char *at = text; *at;) {
        uint32_t code = 0;
        const size_t size = decode(at, &code);
        if (size == 0)
            return hx_fail(error, HX_BAD_INPUT, "the byte 0x%02X is not UTF-8; save the file as UTF-8",
                           (unsigned char)*at);
        if (is_invisible(code) || is_wide_space(code))
            return hx_fail(error, HX_BAD_INPUT, "'%.*s' is followed by the %s U+%04X; type it again", (int)(at - text),
                           text, is_invisible(code) ? "invisible character" : "unusual space", code);
        at += size;
    }
    return HX_OK;
}

/* ---- Users' names ---- */

/* Outside ASCII, all but the blocks of punctuation and symbols: curly quotes, dashes and full-width signs. */
static bool is_letter_or_digit(uint32_t code) {
    if (code < 0x80)
        return isalnum((int)code) || code == '_';
    return code >= 0xc0 && !(code >= 0x2000 && code <= 0x303f) && !(code >= 0xfe00 && code <= 0xffff);
}

static bool is_nameless_uid(const char *name) {
    const char *number = name + strlen("uid:");
    return strncmp(name, "uid:", strlen("uid:")) == 0 && *number && !number[strspn(number, "0123456789")];
}

hx_status hx_user_name_check(const char *name, hx_error *error) {
    HX_TRY(hx_visible_text_check(name, error));
    if (strlen(name) >= HX_LABEL_BYTES)
        return hx_fail(error, HX_BAD_INPUT, "a user's name has fewer than %d bytes", HX_LABEL_BYTES);
    bool is_name = *name != '\0';
    for (const char *at = name; is_name && *at;) {
        uint32_t code = 0;
        const size_t size = decode(at, &code);
        const bool is_inside = at > name && at[size];
        is_name = is_letter_or_digit(code) || (is_inside && is_one_of(*at, ".-@+'\\")) || (at > name && code == '$');
        at += size;
    }
    if (is_name || is_nameless_uid(name))
        return HX_OK;
    return hx_fail(
        error, HX_BAD_INPUT,
        "'%s' is not a user's name, which has letters, digits and _, and perhaps . - @ + ' or \\ between them", name);
}
