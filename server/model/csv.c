#include "model/csv.h"

#include <iconv.h>
#include <string.h>

#define BLANKS " \t"
#define BREAKS "\r\n"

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

hx_csv_reader hx_csv_open(hx_build *build, const char *text, size_t size) {
    char *decoded = decode(build, text, size);
    make_plain(decoded);
    return (hx_csv_reader){.build = build, .next = decoded};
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

bool hx_csv_has_separator(const char *text, char separator) {
    return find_unquoted(text, separator) != NULL;
}

/* The quote that ends a cell which `opening` starts, or NULL. */
static char *find_closing_quote(char *opening) {
    char *quote = strchr(opening + 1, '"');
    while (quote && quote[1] == '"')
        quote = strchr(quote + 2, '"');
    return quote && strchr(BLANKS BREAKS ",;", quote[1]) ? quote : NULL;
}

static char *find_line_end(char *text) {
    char *end = text;
    for (; !strchr(BREAKS "#", *end); end++) {
        char *closing = *end == '"' && (end == text || strchr(BLANKS ",;", end[-1])) ? find_closing_quote(end) : NULL;
        end = closing ? closing : end;
    }
    return end + strcspn(end, BREAKS);
}

static int32_t count_breaks(const char *text) {
    int32_t count = 0;
    for (; (text = strpbrk(text, BREAKS)); text++)
        count += !starts_with(text, "\r\n");
    return count;
}

bool hx_csv_next_line(hx_csv_reader *reader, hx_csv_line *line) {
    while (*reader->next) {
        char *whole = reader->next, *end = find_line_end(whole);
        reader->next = end + (*end != '\0') + starts_with(end, "\r\n");
        *end = '\0';
        const char *first = whole + strspn(whole, BLANKS "\"");
        const bool is_comment = *first == '#' && starts_comment(first);
        const char *text = is_comment ? first + strspn(first, "#") : whole;
        const char *comment = find_unquoted(text, '#');
        if (comment)
            text = hx_scratch_format(reader->build, "%.*s", (int)(comment - text), text);
        *line = (hx_csv_line){reader->number + 1, text, whole, is_comment};
        reader->number += 1 + count_breaks(whole);
        if (hx_csv_line_has_text(line) || starts_with(first, "##"))
            return true;
    }
    return false;
}

bool hx_csv_line_has_text(const hx_csv_line *line) {
    return line->text[strspn(line->text, BLANKS BREAKS ",;\"")] != '\0';
}

static char *trimmed(char *start, char *end) {
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    return start + strspn(start, BLANKS);
}

hx_csv_row hx_csv_split(hx_build *build, const char *text, char separator) {
    const char one[] = {separator, '\0'}, *separators = separator == ' ' ? BLANKS : one;
    char *end = HX_SCRATCH(build, strlen(text) + 1, char);
    hx_csv_row row = {0};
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
                *end++ = strchr(BREAKS, *text) ? (char)' ' : *text;
        }
        row.cells = hx_scratch_grow(build, row.cells, &capacity, (size_t)row.count + 1, sizeof *row.cells);
        row.cells[row.count++] = trimmed(start, end++);
        if (!*text)
            break;
    }
    return row;
}
