/* Reads a ladder file: finds its header among titles and comments, then reads each row under it. Whatever could mean
 * two things is refused with its line. */
#include "model/ladder.h"

#include "base/text.h"
#include "model/csv.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"

enum { MAX_BYTES = 16 << 20, MAX_LINES = 100000, MAX_TITLE_LINES = 100, MAX_LINES_IN_ROW = 100 };

/* Row labels may skip numbers, as a filtered table's do, up to this one. Past it they look like temperatures. */
enum { LARGEST_SKIPPING_LABEL = 99 };

typedef struct {
    const char *text;
    size_t size;
    const hx_model_limits *limits;
    hx_table *table;

    hx_build *build;
    hx_csv_line *lines;
    int32_t line_count;
    char separator;
    hx_csv_row header; /* a column without a name has "" */
    int hidden;        /* 1 if the rows start with a number that the header has no cell for */
    bool *is_remark;   /* for each cell of the header */
    int width;         /* of the header, without empty cells at its end */
    int last_number_column;
    double last_label;
    bool has_decimal_points;
    bool has_decimal_commas;
} parser;

static void move_to(parser *file, const hx_csv_line *line) {
    file->build->place = hx_scratch_format(file->build, "line %d", line->number);
}

/* ---- Numbers ---- */

static bool to_number(const char *cell, double *number) {
    char plain[64];
    if (!strchr(cell, ',') || strlen(cell) >= sizeof plain)
        return hx_text_to_number(cell, number);
    snprintf(plain, sizeof plain, "%s", cell);
    *strchr(plain, ',') = '.';
    return hx_text_to_number(plain, number);
}

/* Whether the cell's comma may be one between thousands, as in 1,013. */
static bool may_group_thousands(const char *cell) {
    cell += *cell == '-' || *cell == '+';
    const size_t before = strspn(cell, DIGITS);
    return *cell != '0' && before >= 1 && before <= 3 && cell[before] == ',' &&
           strspn(cell + before + 1, DIGITS) == 3 && cell[before + 4] == '\0';
}

static double read_cell(const parser *file, const char *cell, const char *column) {
    double number;
    if (!*cell)
        hx_build_fail(file->build, HX_BAD_INPUT, "there is no value for %.80s", column);
    if (!to_number(cell, &number) || !isfinite(number))
        hx_build_fail(file->build, HX_BAD_INPUT, "%.80s is \"%.40s\", but must be a finite number", column, cell);
    if (may_group_thousands(cell) && (file->has_decimal_points || !file->has_decimal_commas))
        hx_build_fail(file->build, HX_BAD_INPUT,
                      "%.80s is \"%.40s\", whose comma could mark decimals or thousands: write a decimal point, and "
                      "nothing between thousands",
                      column, cell);
    return number;
}

/* ---- The header ---- */

/* The separator that a line would have if it were the header. */
static char separator_of(const char *text) {
    if (hx_csv_has_separator(text, ';'))
        return ';';
    return hx_csv_has_separator(text, ',') ? ',' : ' ';
}

/* The share of a line's cells that are numbers, under the separator that gives the largest. */
static double share_of_numbers(parser *file, const hx_csv_line *line) {
    double best = 0, number;
    for (const char *separator = ";\t ,"; *separator; separator++) {
        const hx_csv_row row = hx_csv_split(file->build, line->text, *separator);
        int filled = 0, numbers = 0;
        for (int i = 0; i < row.count; i++) {
            filled += row.cells[i][0] != '\0';
            numbers += to_number(row.cells[i], &number);
        }
        best = numbers ? fmax(best, (double)numbers / filled) : best;
    }
    return best;
}

/* Between spaces, "Temperature (K)" and pandas' "Unnamed: 0" are each one name. */
static void join_split_names(parser *file, hx_csv_row *header) {
    int kept = 0;
    for (int i = 0; i < header->count; i++) {
        char *cell = header->cells[i];
        const bool continues =
            kept > 0 && (*cell == '(' || *cell == '[' || !strcmp(header->cells[kept - 1], "Unnamed:"));
        if (continues)
            cell = hx_scratch_format(file->build, "%.80s %.80s", header->cells[--kept], cell);
        header->cells[kept++] = cell;
    }
    header->count = kept;
}

/* Sets the separator and the header as if `line` were it. Returns whether its cells are names. */
static bool try_header(parser *file, const hx_csv_line *line, const hx_csv_line *row) {
    file->separator = separator_of(line->text);
    /* Tabs may each end a cell, or only line the columns up. */
    if (file->separator == ' ' && hx_csv_has_separator(line->text, '\t') &&
        hx_csv_split(file->build, line->text, '\t').count == hx_csv_split(file->build, row->text, '\t').count &&
        !strstr(line->text, "\t\t") && !strstr(row->text, "\t\t"))
        file->separator = '\t';
    file->header = hx_csv_split(file->build, line->text, file->separator);
    if (file->separator == ' ')
        join_split_names(file, &file->header);
    for (int i = 0; i < file->header.count; i++) {
        double number;
        if (to_number(file->header.cells[i], &number))
            return false;
        if (strncmp(file->header.cells[i], "Unnamed:", strlen("Unnamed:")) == 0)
            file->header.cells[i][0] = '\0';
    }
    return true;
}

static int filled_width(hx_csv_row row) {
    while (row.count > 0 && !row.cells[row.count - 1][0])
        row.count--;
    return row.count;
}

/* How many more cells the row has than the header. */
static int excess_of(parser *file, const hx_csv_line *row) {
    return filled_width(hx_csv_split(file->build, row->text, file->separator)) - filled_width(file->header);
}

/* The first line that is mostly numbers, or else the first with any. */
static const hx_csv_line *find_first_row(parser *file) {
    const hx_csv_line *with_any = NULL;
    int tried = 0;
    for (const hx_csv_line *line = file->lines; line < file->lines + file->line_count && tried <= MAX_TITLE_LINES;
         line++) {
        if (line->is_comment)
            continue;
        const double share = share_of_numbers(file, line);
        if (share > 0.5 && line > file->lines)
            return line;
        if (share > 0.5 && (file->line_count == 1 || share_of_numbers(file, line + 1) > 0.5))
            return line;
        if (share > 0 && !with_any && tried > 0)
            with_any = line;
        tried++;
    }
    if (!with_any)
        hx_build_fail(file->build, HX_BAD_INPUT,
                      "the ladder has no rows of numbers: it needs a header that names the columns, then a row for "
                      "each state");
    return with_any;
}

/* The nearest line of names above the row, among comments or among the rest. */
static const hx_csv_line *find_names(parser *file, const hx_csv_line *row, bool in_comment) {
    int tried = 0;
    for (const hx_csv_line *line = row; line > file->lines && tried < MAX_TITLE_LINES;) {
        if ((--line)->is_comment != in_comment || !hx_csv_line_has_text(line))
            continue;
        if (try_header(file, line, row) && (!in_comment || excess_of(file, row) == 0))
            return line;
        tried++;
    }
    return NULL;
}

/* Whether a cell is a unit, or stands for none. A bare K could be a global parameter, so it counts only under the name
 * of its quantity. */
static bool is_unit(const char *cell, const char *above) {
    const size_t length = strlen(cell);
    return (*cell == '(' && cell[length - 1] == ')') || (*cell == '[' && cell[length - 1] == ']') ||
           strcmp(cell, "-") == 0 || strncasecmp(cell, "kJ/", 3) == 0 ||
           (strcasecmp(cell, "K") == 0 && strcasecmp(above, "temperature") == 0) ||
           (strcasecmp(cell, "bar") == 0 && strcasecmp(above, "pressure") == 0);
}

/* A row of units would pass for the header, and the names above it for a title. */
static void check_units_row(parser *file, const hx_csv_line *header) {
    if (header == file->lines || header[-1].is_comment)
        return;
    const hx_csv_row above = hx_csv_split(file->build, header[-1].text, file->separator);
    for (int i = 0; above.count == file->header.count && i < above.count; i++)
        if (is_unit(file->header.cells[i], above.cells[i]))
            hx_build_fail(file->build, HX_BAD_INPUT,
                          "this looks like a row of units under the header: delete it, and give the values in K, bar, "
                          "nm and kJ/mol");
}

/* A header may be a comment, as NumPy writes it, if no plain line fits the rows. */
static const hx_csv_line *find_header(parser *file) {
    const hx_csv_line *row = find_first_row(file);
    const hx_csv_line *header = find_names(file, row, false);
    if (!header || excess_of(file, row) != 0) {
        const hx_csv_line *comment = find_names(file, row, true);
        if (comment && (!header || comment > header))
            header = comment;
    }
    move_to(file, header ? header : row);
    if (!header)
        hx_build_fail(file->build, HX_BAD_INPUT,
                      "the numbers start without a header: add a line that names the columns, such as "
                      "\"temperature\" or a global parameter of the System");
    try_header(file, header, row);
    check_units_row(file, header);
    return header;
}

/* ---- Rows ---- */

typedef struct {
    const hx_csv_line *line;
    hx_csv_row cells;
} row_text;

static row_text *split_rows(parser *file, const hx_csv_line *header, int32_t *count) {
    row_text *rows = HX_SCRATCH(file->build, file->line_count, row_text);
    for (const hx_csv_line *line = header + 1; line < file->lines + file->line_count; line++) {
        if (line->is_comment)
            continue;
        move_to(file, line);
        if (*count == file->limits->states)
            hx_build_fail(file->build, HX_LIMIT_EXCEEDED, "the ladder is past the limit of %d states",
                          file->limits->states);
        const bool added_by_hand = file->separator == '\t' && !hx_csv_has_separator(line->text, '\t');
        const hx_csv_row cells = hx_csv_split(file->build, line->text, added_by_hand ? ' ' : file->separator);
        for (int i = 0; i < cells.count; i++) {
            file->has_decimal_points |= strchr(cells.cells[i], '.') != NULL;
            file->has_decimal_commas |= strchr(cells.cells[i], ',') && !may_group_thousands(cells.cells[i]);
        }
        rows[(*count)++] = (row_text){line, cells};
    }
    return rows;
}

/* R quotes its row numbers, and pandas sets them to the left of the header's first name. */
static bool is_set_apart(const hx_csv_line *header, const row_text *row) {
    const char *text = row->line->text;
    if (*text == '"')
        return *header->text == '"';
    return !header->is_comment && strspn(header->text, " ") > strspn(text, " ") + strlen(row->cells.cells[0]);
}

/* R, and pandas between spaces, leave no cell in the header for the row numbers. Counting alone does not show that
 * they are such: a column of 0 and 1 may have lost its name. */
static bool has_hidden_index(const parser *file, const hx_csv_line *header, const row_text *rows, int32_t count) {
    double first = 0, number;
    for (int32_t i = 0; i < count; i++) {
        if (filled_width(rows[i].cells) != filled_width(file->header) + 1 || !is_set_apart(header, &rows[i]) ||
            !hx_text_to_number(rows[i].cells.cells[0], &number))
            return false;
        first = i == 0 && number == 1 ? 1 : first;
        if (number != first + i || strchr(rows[i].cells.cells[0], '.'))
            return false;
    }
    return true;
}

/* A column of the user's own words, such as "Notes", is no part of the table. */
static bool holds_remarks(const parser *file, int column, const row_text *rows, int32_t count) {
    static const char *const names[] = {"comment", "comments", "description", "label",  "name",
                                        "note",    "notes",    "remark",      "remarks"};
    bool named_so = false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        named_so |= strcasecmp(file->header.cells[column], names[i]) == 0;
    double number;
    const int cell = column + file->hidden;
    for (int32_t i = 0; named_so && i < count; i++)
        if (cell >= rows[i].cells.count || !to_number(rows[i].cells.cells[cell], &number))
            return true;
    return false;
}

/* The first column may go unnamed if it only labels the rows: with words, or with whole numbers that rise. */
static void check_unnamed(parser *file, const char *cell, int column) {
    double number;
    bool is_label = !to_number(cell, &number);
    if (!is_label && column == 0) {
        is_label = cell[strspn(cell, DIGITS)] == '\0' && number > file->last_label &&
                   number <= fmax(LARGEST_SKIPPING_LABEL, file->last_label + 1);
        file->last_label = number;
    }
    if (*cell && !(column == 0 && is_label))
        hx_build_fail(file->build, HX_BAD_INPUT, "column %d holds \"%.40s\", but has no name in the header", column + 1,
                      cell);
}

static void check_label(const parser *file, const char *cell) {
    static const char *const summaries[] = {"total", "totals", "grand total", "sum", "mean", "average"};
    const size_t length = strcspn(cell, ":");
    for (size_t i = 0; i < sizeof summaries / sizeof *summaries; i++)
        if (length == strlen(summaries[i]) && strncasecmp(cell, summaries[i], length) == 0)
            hx_build_fail(file->build, HX_BAD_INPUT,
                          "the row \"%.40s\" looks like a summary of the others: delete it, or give it another label "
                          "if it is a state",
                          cell);
}

static bool holds_numbers(const parser *file, int column) {
    return file->header.cells[column][0] && !file->is_remark[column];
}

/* ---- Rows that would go unseen ---- */

/* Whether the text has as many cells as a row, with a number or a "#" wherever a row has a number. */
static bool looks_like_row(parser *file, const char *text) {
    const hx_csv_row row = hx_csv_split(file->build, text, file->separator);
    if (row.count <= file->last_number_column + file->hidden)
        return false;
    for (int i = 0; i <= file->last_number_column; i++) {
        const char *cell = row.cells[i + file->hidden];
        double number;
        if (holds_numbers(file, i) && *cell != '#' && !to_number(cell, &number))
            return false;
    }
    return filled_width(row) <= file->width + file->hidden;
}

static bool is_all_hashes(const char *cell) {
    return cell[0] == '#' && cell[1] == '#' && cell[strspn(cell, "#")] == '\0';
}

static _Noreturn void fail_too_narrow(const parser *file) {
    hx_build_fail(file->build, HX_BAD_INPUT,
                  "a cell holds only \"#\" signs, as a spreadsheet shows a number whose column is too narrow: widen "
                  "the column and save again, or delete the line if it is no state");
}

/* A comment may be a row whose first cell starts with "#": a label, or what a spreadsheet shows for a number. */
static void check_comment(parser *file, const hx_csv_line *line) {
    move_to(file, line);
    if (!looks_like_row(file, line->whole))
        return;
    const char *cell = hx_csv_split(file->build, line->whole, file->separator).cells[0];
    const char *rest = cell + strspn(cell, "#");
    const bool has_cell_borders = file->separator != ' ' && file->width > 1;
    if (is_all_hashes(cell) || (!*rest && has_cell_borders))
        fail_too_narrow(file);
    double number;
    const bool may_be_label = !file->hidden && !holds_numbers(file, 0);
    if (*rest && *rest != ' ' && (may_be_label || (has_cell_borders && !to_number(rest, &number))))
        hx_build_fail(file->build, HX_BAD_INPUT,
                      "\"%.40s\" could start a comment or be a state's first cell: put a space after the \"#\" of a "
                      "comment, and start no cell with one",
                      cell);
}

/* Two stray quotes, such as ditto marks, would make one cell of the rows between them. */
static void check_quoted_lines(parser *file, const hx_csv_line *line) {
    int count = 0;
    for (const char *text = line->text; *(text += strcspn(text, "\r\n"));) {
        if (++count == MAX_LINES_IN_ROW)
            hx_build_fail(file->build, HX_LIMIT_EXCEEDED, "a quote opens here and goes on past the limit of %d lines",
                          MAX_LINES_IN_ROW);
        text += strspn(text, "\r\n");
        if (looks_like_row(file, hx_scratch_format(file->build, "%.*s", (int)strcspn(text, "\r\n"), text)))
            hx_build_fail(file->build, HX_BAD_INPUT,
                          "a quote opens here and takes in a later line that looks like a state: close it on this "
                          "line, or remove it");
    }
}

/* ---- The table ---- */

/* Explains a missing value, if a "#" has cut it off. */
static void check_cut_cells(parser *file, const hx_csv_line *line) {
    if (!strchr(line->whole, '#') || looks_like_row(file, line->text))
        return;
    const hx_csv_row row = hx_csv_split(file->build, line->whole, file->separator);
    if (!looks_like_row(file, line->whole))
        return;
    for (int i = 0; i < row.count; i++)
        if (is_all_hashes(row.cells[i]))
            fail_too_narrow(file);
    if (strcmp(line->whole, line->text) != 0)
        hx_build_fail(file->build, HX_BAD_INPUT,
                      "a \"#\" starts a comment, which hides some of the row's values: remove it, or quote its cell");
}

static void check_width(const parser *file, hx_csv_row row) {
    const int width = file->width;
    const char *advice =
        file->separator == ',' ? ": name each column, and between commas write a decimal point" : ": name each column";
    if (filled_width(row) > width || (row.count < width && file->separator == ' '))
        hx_build_fail(file->build, HX_BAD_INPUT, "the row has %d cells, but the header has %d%s", filled_width(row),
                      width, row.count > width ? advice : "");
}

static double *read_row(parser *file, const row_text *text, double *next) {
    const hx_csv_row row = {text->cells.count - file->hidden, text->cells.cells + file->hidden};
    move_to(file, text->line);
    check_quoted_lines(file, text->line);
    check_cut_cells(file, text->line);
    check_width(file, row);
    for (int i = 0; i < file->width; i++) {
        const char *cell = i < row.count ? row.cells[i] : "";
        if (i == 0 && !holds_numbers(file, i))
            check_label(file, cell);
        if (holds_numbers(file, i))
            *next++ = read_cell(file, cell, file->header.cells[i]);
        else if (!file->is_remark[i])
            check_unnamed(file, cell, i);
    }
    return next;
}

static void read_lines(parser *file) {
    if (file->size > MAX_BYTES)
        hx_build_fail(file->build, HX_LIMIT_EXCEEDED, "the ladder is past the limit of %d bytes", MAX_BYTES);
    hx_csv_reader reader = hx_csv_open(file->build, file->text, file->size);
    size_t capacity = 0;
    for (hx_csv_line line; hx_csv_next_line(&reader, &line);) {
        if (file->line_count == MAX_LINES)
            hx_build_fail(file->build, HX_LIMIT_EXCEEDED, "the ladder is past the limit of %d states and %d lines",
                          file->limits->states, MAX_LINES);
        file->lines = hx_scratch_grow(file->build, file->lines, &capacity, (size_t)file->line_count + 1, sizeof line);
        file->lines[file->line_count++] = line;
    }
    if (file->line_count == 0)
        hx_build_fail(file->build, HX_BAD_INPUT, "the ladder is empty");
    if (file->lines[0].text[0] == '<')
        hx_build_fail(file->build, HX_BAD_INPUT, "this is XML, not a ladder: a ladder is a table with a header");
}

static void read_table(hx_build *build, void *argument) {
    parser *file = argument;
    file->build = build;
    read_lines(file);
    const hx_csv_line *header = find_header(file);
    hx_table *table = file->table = HX_KEEP(build, 1, hx_table);
    const row_text *rows = split_rows(file, header, &table->row_count);
    file->hidden = has_hidden_index(file, header, rows, table->row_count);

    move_to(file, header);
    file->width = filled_width(file->header);
    file->is_remark = HX_SCRATCH(build, file->header.count, bool);
    table->columns = HX_KEEP(build, file->header.count, const char *);
    for (int i = 0; i < file->header.count; i++) {
        file->is_remark[i] = holds_remarks(file, i, rows, table->row_count);
        if (!holds_numbers(file, i))
            continue;
        table->columns[table->column_count++] = hx_keep_text(build, file->header.cells[i]);
        file->last_number_column = i;
    }
    if (table->column_count == 0)
        hx_build_fail(build, HX_BAD_INPUT, "the header names no column of numbers");

    table->lines = HX_KEEP(build, table->row_count + 1, int32_t);
    table->lines[0] = header->number;
    double *next = table->values = HX_KEEP(build, (size_t)table->row_count * table->column_count, double);
    for (int32_t i = 0; i < table->row_count; i++) {
        table->lines[i + 1] = rows[i].line->number;
        next = read_row(file, &rows[i], next);
    }
    for (const hx_csv_line *line = header + 1; line < file->lines + file->line_count; line++)
        if (line->is_comment)
            check_comment(file, line);
}

hx_status hx_table_parse(const char *text, size_t size, const hx_model_limits *limits, hx_table **table,
                         hx_error *error) {
    parser file = {.text = text, .size = size, .limits = limits, .last_label = -1};
    hx_arena *arena;
    *table = NULL;
    HX_TRY(hx_build_run(read_table, &file, &arena, error));
    file.table->arena = arena;
    *table = file.table;
    return HX_OK;
}

void hx_table_free(hx_table *table) {
    if (table)
        hx_arena_free(table->arena);
}
