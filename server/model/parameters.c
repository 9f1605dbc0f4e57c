/* A System's parameter tables: their names and shapes, and the overrides that states give them. */
#include "model/overrides.h"

#include "base/key_set.h"
#include "base/text.h"
#include "model/forces/force_kinds.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* ---- The list ---- */

static void list_force(hx_build *build, hx_system *system, int f, const char *name) {
    const hx_model_force_ops *ops = hx_model_ops_of(&system->forces[f]);
    hx_parameter_table *tables[HX_MAX_FORCE_TABLES];
    const int count = ops->describe_tables ? ops->describe_tables(build, system, f, name, tables) : 0;
    for (int t = 0; t < count; t++) {
        hx_parameter_table *table = tables[t];
        if (table->column_count == 0)
            continue;
        table->first_row = system->parameter_row_count;
        table->first_value = system->parameter_value_count;
        system->parameter_row_count += table->row_count;
        system->parameter_value_count += (size_t)table->row_count * table->column_count;
        system->parameter_tables[system->parameter_table_count++] = table;
    }
}

static int32_t *uses_of(hx_build *build, hx_keys *names, const char *name) {
    const int32_t entry = hx_keys_add(build, names, name, strlen(name));
    return &names->keys[entry].value;
}

/* A name that already looks numbered is numbered again, so that no two tables can end up with one name. */
void hx_list_parameter_tables(hx_build *build, hx_system *system) {
    hx_keys names = {0};
    for (int f = 0; f < system->force_count; f++)
        ++*uses_of(build, &names, system->forces[f].name);
    system->parameter_tables =
        HX_KEEP(build, (size_t)HX_MAX_FORCE_TABLES * system->force_count, const hx_parameter_table *);
    for (int f = 0; f < system->force_count; f++) {
        const char *name = system->forces[f].name;
        if (*uses_of(build, &names, name) > 1 || strchr(name, '#') || strstr(name, ".exceptions"))
            name = hx_keep_text(build, hx_scratch_format(build, "%s#%d", name, f));
        list_force(build, system, f, name);
    }
}

/* ---- Names ---- */

static hx_status explain_missing_table(const hx_system *system, const char *name, hx_error *error) {
    hx_nearest_name nearest = {.wanted = name};
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        if (strcmp(system->forces[table->force].name, name) == 0)
            return hx_fail(error, HX_BAD_INPUT, "\"%.80s\" is ambiguous: add the force's index, as in \"%.90s\"", name,
                           table->name);
        hx_nearest_name_offer(&nearest, table->name);
    }
    for (int f = 0; f < system->force_count; f++)
        if (strcmp(system->forces[f].name, name) == 0)
            return hx_fail(error, HX_BAD_INPUT, "the force \"%.80s\" (%s) has no parameters that a state can set", name,
                           system->forces[f].type);
    if (strcasecmp(name, "constraints") == 0 || strcasecmp(name, "masses") == 0)
        return hx_fail(error, HX_BAD_INPUT,
                       "%s cannot vary between states: an exchange between such states would not be exact", name);
    if (!nearest.best)
        return hx_fail(error, HX_BAD_INPUT, "\"%.80s\" is not a parameter table of the System, which has none", name);
    return hx_fail(error, HX_BAD_INPUT,
                   "\"%.80s\" is not a parameter table of the System; the nearest name is \"%.80s\"", name,
                   nearest.best);
}

hx_status hx_system_find_table(const hx_system *system, const char *name, int *table, hx_error *error) {
    for (*table = 0; *table < system->parameter_table_count; ++*table)
        if (strcmp(system->parameter_tables[*table]->name, name) == 0)
            return HX_OK;
    return explain_missing_table(system, name, error);
}

hx_status hx_parameter_table_find_column(const hx_parameter_table *table, const char *name, int *column,
                                         hx_error *error) {
    hx_nearest_name nearest = {.wanted = name};
    for (*column = 0; *column < table->column_count; ++*column) {
        if (strcmp(table->columns[*column], name) == 0)
            return HX_OK;
        hx_nearest_name_offer(&nearest, table->columns[*column]);
    }
    return hx_fail(error, HX_BAD_INPUT, "\"%.80s\" is not a column of %.80s; the nearest name is \"%.80s\"", name,
                   table->name, nearest.best);
}

/* ---- Overrides ---- */

hx_status hx_check_table_rows(const hx_system *system, int index, const int32_t *rows, int32_t count, hx_error *error) {
    if (index < 0 || index >= system->parameter_table_count)
        return hx_fail(error, HX_BAD_INPUT, "there is no parameter table %d: the System has %d", index,
                       system->parameter_table_count);
    const hx_parameter_table *table = system->parameter_tables[index];
    for (int32_t i = 0; rows && i < count; i++)
        if (rows[i] < 0 || rows[i] >= table->row_count)
            return hx_fail(error, HX_BAD_INPUT, "%.80s has no row %d: it has %d, counted from 0", table->name, rows[i],
                           table->row_count);
    return HX_OK;
}

/* What a value must be and is not; or NULL. */
static const char *unmet_rule(const hx_force *force, int column, double value) {
    if (!isfinite(value))
        return "be finite";
    const hx_model_force_ops *ops = hx_model_ops_of(force);
    return ops->unmet_rule ? ops->unmet_rule(force, column, value) : NULL;
}

size_t hx_override_size(const hx_parameter_table *table, const hx_override *override) {
    return (size_t) override->row_count * (override->column == HX_ALL_COLUMNS ? table->column_count : 1);
}

hx_override_entry hx_override_entry_at(const hx_parameter_table *table, const hx_override *override, size_t index) {
    const bool whole = override->column == HX_ALL_COLUMNS;
    const int32_t place = (int32_t)(whole ? index / table->column_count : index);
    const int32_t row = override->rows ? override->rows[place] : place;
    const int column = whole ? (int)(index % table->column_count) : override->column;
    const double value = override->values[index];
    return (hx_override_entry){row, column, value, value != table->values[(size_t)row * table->column_count + column]};
}

static hx_status check_override(const hx_system *system, const hx_override *override, hx_error *error) {
    HX_TRY(hx_check_table_rows(system, override->table, override->rows, override->row_count, error));
    const hx_parameter_table *table = system->parameter_tables[override->table];
    if (override->row_count < 0 || (!override->rows && override->row_count != table->row_count))
        return hx_fail(error, HX_BAD_INPUT, "%.80s has %d rows, but %d are given", table->name, table->row_count,
                       override->row_count);
    if (override->column < HX_ALL_COLUMNS || override->column >= table->column_count)
        return hx_fail(error, HX_BAD_INPUT, "%.80s has no column %d: it has %d, counted from 0", table->name,
                       override->column, table->column_count);
    for (size_t i = 0; i < hx_override_size(table, override); i++) {
        const hx_override_entry entry = hx_override_entry_at(table, override, i);
        const char *rule = unmet_rule(&system->forces[table->force], entry.column, entry.value);
        if (rule && entry.changes)
            return hx_fail(error, HX_BAD_INPUT, "%.80s, row %d: %.80s is %g, but must %s", table->name, entry.row,
                           table->columns[entry.column], entry.value, rule);
    }
    return HX_OK;
}

hx_status hx_overrides_check(const hx_system *system, const hx_overrides *overrides, hx_error *error) {
    for (int i = 0; i < overrides->count; i++)
        HX_TRY(check_override(system, &overrides->items[i], error));
    return HX_OK;
}

hx_status hx_overrides_apply(const hx_system *system, const hx_overrides *overrides, double *parameters,
                             hx_error *error) {
    HX_TRY(hx_overrides_check(system, overrides, error));
    for (int o = 0; o < overrides->count; o++) {
        const hx_override *override = &overrides->items[o];
        const hx_parameter_table *table = system->parameter_tables[override->table];
        for (size_t i = 0; i < hx_override_size(table, override); i++) {
            const hx_override_entry entry = hx_override_entry_at(table, override, i);
            if (hx_row_varies(table, entry.row))
                parameters[hx_varying_row_at(table, entry.row) + entry.column] = entry.value;
            else if (entry.changes)
                return hx_fail(error, HX_BAD_INPUT, "%.80s, row %d is changed, but is not among the rows that may vary",
                               table->name, entry.row);
        }
    }
    return HX_OK;
}
