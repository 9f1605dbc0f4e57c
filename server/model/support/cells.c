#include "model/support/cells.h"

#include <iconv.h>
#include <string.h>

#define BLANKS " \t"

enum { MAX_CELLS = 8192 };

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static char *decode(hx_build *build, const char *text, size_t size) {
    size_t room = 2 * size;
    char *decoded = HX_SCRATCH(build, room + 1, char), *end = decoded;
    if (size >= 2 && (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            hx_build_fail(build, HX_BAD_INPUT, "the ladder is in UTF-16: save it as UTF-8");
        iconv(converter, (char **)&text, &size, &end, &room);
        iconv_close(converter);
    } else if (size > 0) {
        end = mempcpy(decoded, text, size);
        size = 0;
    }
    if (size > 0 || decoded + strlen(decoded) != end)
        hx_build_fail(build, HX_BAD_INPUT, "the ladder is not a text file: save it as CSV or TSV, in UTF-8");
    return decoded;
}

/* Typographic characters that spreadsheets and word processors put in place of plain ones. */
static void make_plain(char *text) {
    static const char *const replacements[][2] = {
        {"\xef\xbb\xbf", ""},  {"\xe2\x80\x8b", ""},   {"\xc2\xa0", " "},      {"\xe2\x80\xaf", " "},
        {"\xe2\x88\x92", "-"}, {"\xe2\x80\x9c", "\""}, {"\xe2\x80\x9d", "\""}, {"\x1a", ""},
    };
    const size_t count = sizeof replacements / sizeof *replacements;
    char *end = text;
    while (*text) {
        size_t i = 0;
        while (i < count && (*text != replacements[i][0][0] || !starts_with(text, replacements[i][0])))
            i++;
        if (i == count) {
            *end++ = *text++;
        } else {
            text += strlen(replacements[i][0]);
            end = mempcpy(end, replacements[i][1], strlen(replacements[i][1]));
        }
    }
    *end = '\0';
}

hx_line_reader hx_lines_open(hx_build *build, const char *text, size_t size) {
    char *decoded = decode(build, text, size);
    make_plain(decoded);
    return (hx_line_reader){.next = decoded};
}

/* A spreadsheet's #N/A or #DIV/0! is a bad cell, not a comment that would hide its row. */
static bool starts_comment(const char *text) {
    const size_t size = strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    return !starts_with(text, "#N/A") && !(size >= 3 && (text[size + 1] == '!' || text[size + 1] == '?'));
}

static char *find_unquoted(const char *text, char wanted) {
    for (bool quoted = false; *text; text++) {
        quoted ^= *text == '"';
        if (*text == wanted && !quoted && (wanted != '#' || starts_comment(text)))
            return (char *)text;
    }
    return NULL;
}

bool hx_has_separator(const char *text, char separator) {
    return find_unquoted(text, separator) != NULL;
}

bool hx_lines_next(hx_line_reader *reader, hx_line *line) {
    while (*reader->next) {
        char *text = reader->next, *end = text + strcspn(text, "\r\n");
        reader->next = end + (*end != '\0') + starts_with(end, "\r\n");
        *end = '\0';
        char *first = text + strspn(text, BLANKS "\"");
        const bool is_comment = *first == '#' && starts_comment(first);
        if (is_comment)
            text = first + strspn(first, "#");
        if ((end = find_unquoted(text, '#')))
            *end = '\0';
        *line = (hx_line){++reader->number, text, is_comment};
        if (text[strspn(text, BLANKS ",;\"")])
            return true;
    }
    return false;
}

static char *trimmed(char *start, char *end) {
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return start + strspn(start, BLANKS);
}

hx_cells hx_cells_split(hx_build *build, const char *text, char separator) {
    const char one[] = {separator, '\0'}, *separators = separator == ' ' ? BLANKS : one;
    char *end = HX_SCRATCH(build, strlen(text) + 1, char);
    hx_cells row = {0};
    for (size_t capacity = 0;; text++) {
        if (separator == ' ' && !*(text += strspn(text, BLANKS)))
            break;
        if (row.count == MAX_CELLS)
            hx_build_fail(build, HX_LIMIT_EXCEEDED, "the line is past the limit of %d columns", MAX_CELLS);
        char *start = end;
        for (bool quoted = false; *text && (quoted || !strchr(separators, *text)); text++) {
            if (*text == '"')
                quoted = !quoted;
            else
                *end++ = *text;
        }
        row.cells = hx_scratch_grow(build, row.cells, &capacity, (size_t)row.count + 1, sizeof *row.cells);
        row.cells[row.count++] = trimmed(start, end++);
        if (!*text)
            break;
    }
    return row;
}
