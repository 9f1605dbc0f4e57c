#include "inputs/own_tables.h"

#include "inputs/run_options.h"
#include "proto/requests.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PARTS = 256 };

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the states' tables");
}

static size_t width_of(const hx_system *system, const hx_override *part) {
    const int columns = part->column == HX_ALL_COLUMNS ? system->parameter_tables[part->table]->column_count : 1;
    return (size_t)part->row_count * (size_t)columns;
}

/* Leaves out the values. `rows` has room for those that are listed. */
static hx_status read_part(const hx_value *fields, hx_pattern *pattern, int32_t *rows, hx_override *part,
                           hx_error *error) {
    const hx_value *listed = hx_find(fields, "rows");
    const hx_value *column = hx_find(fields, "column");
    char name[HX_NAME_BYTES];
    HX_TRY(hx_system_find_table(pattern->system, hx_copy_text(hx_find(fields, "table"), name, sizeof name),
                                &part->table, error));
    const hx_parameter_table *table = pattern->system->parameter_tables[part->table];
    part->column = HX_ALL_COLUMNS;
    if (column)
        HX_TRY(hx_parameter_table_find_column(table, hx_copy_text(column, name, sizeof name), &part->column, error));
    part->row_count = listed ? (int32_t)hx_list_size(listed) : table->row_count;
    part->rows = listed ? rows : NULL;
    hx_copy_indices(listed, rows);
    return listed ? hx_pattern_mark(pattern, part->table, rows, part->row_count, error) : HX_OK;
}

/* `width` is how many values one state has. */
static hx_status read_parts(hx_own_tables *tables, const hx_value *list, hx_pattern *pattern, hx_override *parts,
                            size_t *width, hx_error *error) {
    size_t listed = 0;
    for (size_t i = 0; i < hx_list_size(list); i++)
        listed += hx_list_size(hx_find(hx_list_item(list, i), "rows"));
    int32_t *rows = tables->rows = calloc(listed + 1, sizeof *rows);
    if (!rows)
        return no_memory(error);
    for (size_t i = 0; i < hx_list_size(list); i++) {
        if (read_part(hx_list_item(list, i), pattern, rows, &parts[i], error) != HX_OK)
            return hx_error_blame_part(error, "overrides", "entry %zu", i);
        rows += parts[i].rows ? parts[i].row_count : 0;
        *width += width_of(pattern->system, &parts[i]);
    }
    return HX_OK;
}

static hx_status count_states(hx_own_tables *tables, size_t width, size_t bytes, const hx_limits *limits,
                              hx_error *error) {
    if (width == 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "overrides", "they name no value");
    const size_t count = bytes / (width * sizeof(double));
    if (count == 0 || bytes % (width * sizeof(double)) != 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "override_values",
                             "%zu bytes are not one or more states of the %zu doubles that overrides names", bytes,
                             width);
    if (HX_CHECK_LIMIT(limits, states, count, error) != HX_OK)
        return hx_error_blame(error, "override_values");
    tables->state_count = (int32_t)count;
    return HX_OK;
}

static hx_status deal_out_values(hx_own_tables *tables, const hx_override *parts, int part_count, hx_bytes bytes,
                                 hx_pattern *pattern, hx_error *error) {
    tables->states = calloc((size_t)tables->state_count, sizeof *tables->states);
    hx_override *item = tables->items = calloc((size_t)tables->state_count, (size_t)part_count * sizeof *item);
    tables->values = malloc(bytes.size);
    if (!tables->states || !tables->items || !tables->values)
        return no_memory(error);
    const double *values = memcpy(tables->values, bytes.data, bytes.size);
    for (int32_t state = 0; state < tables->state_count; state++) {
        tables->states[state] = (hx_overrides){part_count, item};
        for (int i = 0; i < part_count; i++, item++) {
            *item = parts[i];
            item->values = values;
            values += width_of(pattern->system, item);
        }
        if (hx_pattern_mark_changes(pattern, &tables->states[state], error) != HX_OK)
            return hx_error_blame_part(error, "override_values", "state %d", state);
    }
    return HX_OK;
}

static hx_status read_into_pattern(hx_own_tables *tables, const hx_value *list, hx_bytes values,
                                   const hx_limits *limits, hx_pattern *pattern, hx_error *error) {
    hx_override parts[MOST_PARTS];
    size_t width = 0;
    HX_TRY(read_parts(tables, list, pattern, parts, &width, error));
    HX_TRY(count_states(tables, width, values.size, limits, error));
    HX_TRY(deal_out_values(tables, parts, (int)hx_list_size(list), values, pattern, error));
    if (hx_pattern_is_empty(pattern))
        return HX_OK;
    hx_hash(pattern->marks, pattern->size, tables->pattern);
    tables->most_bytes = limits->table_bytes;
    return hx_system_vary(pattern, &tables->variant, error);
}

hx_status hx_own_tables_read(hx_own_tables *tables, const hx_system *system, const hx_value *parts, hx_bytes values,
                             const hx_limits *limits, hx_error *error) {
    if (!parts && !values.data)
        return HX_OK;
    if (!values.data)
        return hx_fail_field(error, HX_BAD_REQUEST, "override_values", "missing, and overrides needs it");
    if (!parts)
        return hx_fail_field(error, HX_BAD_REQUEST, "overrides", "missing, and override_values needs it");
    if (hx_list_size(parts) > MOST_PARTS)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "overrides", "the list has at most %d entries", MOST_PARTS);
    hx_pattern pattern;
    HX_TRY(hx_pattern_open(system, &pattern, error));
    const hx_status status = read_into_pattern(tables, parts, values, limits, &pattern, error);
    hx_pattern_close(&pattern);
    return status;
}

hx_status hx_own_tables_adopt(hx_own_tables *tables, hx_loaded_system **loaded, hx_error *error) {
    if (!tables->variant)
        return HX_OK;
    hx_loaded_system *variant = hx_system_adopt_variant(*loaded, tables->pattern, tables->variant);
    tables->variant = NULL;
    if (!variant)
        return no_memory(error);
    hx_system_release(*loaded);
    *loaded = variant;
    return HX_OK;
}

void hx_own_tables_close(hx_own_tables *tables) {
    if (tables->variant)
        hx_system_free(tables->variant);
    free(tables->states);
    free(tables->items);
    free(tables->rows);
    free(tables->values);
    *tables = (hx_own_tables){0};
}
