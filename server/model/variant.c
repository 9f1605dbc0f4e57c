/* Patterns of rows that vary, and the variants of a System that they make. */
#include "model/forces/force_kinds.h"
#include "model/overrides.h"

#include <stdlib.h>
#include <string.h>

hx_status hx_pattern_open(const hx_system *system, hx_pattern *pattern, hx_error *error) {
    *pattern = (hx_pattern){system, system->parameter_row_count, calloc(system->parameter_row_count + 1, 1)};
    if (!pattern->marks)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        for (int32_t i = 0; i < table->varying_count; i++)
            pattern->marks[table->first_row + table->varying_rows[i]] = 1;
    }
    return HX_OK;
}

void hx_pattern_close(hx_pattern *pattern) {
    free(pattern->marks);
    *pattern = (hx_pattern){0};
}

bool hx_pattern_is_empty(const hx_pattern *pattern) {
    return !memchr(pattern->marks, 1, pattern->size);
}

hx_status hx_pattern_mark(hx_pattern *pattern, int table, const int32_t *rows, int32_t count, hx_error *error) {
    HX_TRY(hx_check_table_rows(pattern->system, table, rows, count, error));
    const hx_parameter_table *marked = pattern->system->parameter_tables[table];
    for (int32_t i = 0; i < (rows ? count : marked->row_count); i++)
        pattern->marks[marked->first_row + (rows ? rows[i] : i)] = 1;
    return HX_OK;
}

hx_status hx_pattern_mark_changes(hx_pattern *pattern, const hx_overrides *overrides, hx_error *error) {
    HX_TRY(hx_overrides_check(pattern->system, overrides, error));
    for (int o = 0; o < overrides->count; o++) {
        const hx_override *override = &overrides->items[o];
        const hx_parameter_table *table = pattern->system->parameter_tables[override->table];
        for (size_t i = 0; i < hx_override_size(table, override); i++) {
            const hx_override_entry entry = hx_override_entry_at(table, override, i);
            pattern->marks[table->first_row + entry.row] |= entry.changes;
        }
    }
    return HX_OK;
}

void hx_vary_table(hx_build *build, hx_system *variant, hx_parameter_table *table, const uint8_t *marks) {
    int32_t count = 0;
    for (int32_t row = 0; row < table->row_count; row++)
        count += marks[row] != 0;
    int32_t *rows = HX_KEEP(build, count, int32_t), *places = HX_KEEP(build, count ? table->row_count : 0, int32_t);
    for (int32_t row = 0, place = 0; count > 0 && row < table->row_count; row++) {
        places[row] = marks[row] ? place : -1;
        if (marks[row])
            rows[place++] = row;
    }
    table->varying_count = count;
    table->varying_rows = rows;
    table->varying_places = places;
    table->first_varying_value = variant->varying_value_count;
    variant->varying_value_count += (size_t)count * table->column_count;
}

hx_system *hx_system_copy(hx_build *build, const hx_system *system) {
    return hx_system_copy_with_room(build, system, 0);
}

hx_system *hx_system_copy_with_room(hx_build *build, const hx_system *system, int more_forces) {
    hx_system *copy = hx_keep_copy(build, system, 1, sizeof *system);
    copy->forces = HX_KEEP(build, system->force_count + more_forces, hx_force);
    memcpy(copy->forces, system->forces, system->force_count * sizeof(hx_force));
    copy->parameter_tables = HX_KEEP(build, system->parameter_table_count + more_forces, const hx_parameter_table *);
    for (int t = 0; t < system->parameter_table_count; t++) {
        const ptrdiff_t among_forces = (const char *)system->parameter_tables[t] - (const char *)system->forces;
        copy->parameter_tables[t] = (hx_parameter_table *)((char *)copy->forces + among_forces);
    }
    return copy;
}

typedef struct {
    const hx_pattern *pattern;
    hx_system *variant;
} request;

static void make_variant(hx_build *build, void *argument) {
    request *job = argument;
    const hx_system *system = job->pattern->system;
    hx_system *variant = job->variant = hx_system_copy(build, system);
    variant->varying_value_count = 0;
    for (int t = 0; t < system->parameter_table_count; t++) {
        hx_parameter_table *table = (hx_parameter_table *)variant->parameter_tables[t];
        hx_vary_table(build, variant, table, job->pattern->marks + table->first_row);
        hx_force *force = &variant->forces[table->force];
        if (table->varying_count > 0 && hx_model_ops_of(force)->on_rows_vary)
            hx_model_ops_of(force)->on_rows_vary(build, force);
    }
}

hx_status hx_system_vary(const hx_pattern *pattern, hx_system **variant, hx_error *error) {
    request job = {pattern, NULL};
    hx_arena *arena;
    *variant = NULL;
    HX_TRY(hx_build_run(make_variant, &job, &arena, error));
    job.variant->arena = arena;
    *variant = job.variant;
    return HX_OK;
}
