#include "model/subsystem.h"

#include "base/lists.h"
#include "model/constraints.h"
#include "model/forces/extraction.h"
#include "model/overrides.h"

#include <string.h>

/* A force that is left out keeps its place in the list. An ATMForce is, and its inner forces act where the atoms are.
 */
static void cut_forces(hx_extraction *from) {
    hx_system *part = from->part;
    part->force_count = from->whole->force_count;
    part->forces = hx_keep_copy(from->build, from->whole->forces, part->force_count, sizeof(hx_force));
    from->origins = hx_scratch(from->build, part->force_count, sizeof *from->origins);
    for (int f = 0; f < part->force_count; f++) {
        hx_force *force = &part->forces[f];
        force->in_atm = false;
        if (!hx_model_ops_of(force)->cut || !hx_model_ops_of(force)->cut(from, f, force))
            *force = (hx_force){.kind = HX_FORCE_NO_ENERGY, .type = force->type, .name = force->name};
    }
}

static void cut_constraints_and_sites(const hx_extraction *from) {
    const hx_system *whole = from->whole;
    hx_system *part = from->part;
    const hx_selection rows =
        hx_select_rows(from, whole->constraints.all, whole->constraints.count, 2, sizeof(hx_constraint));
    part->constraints.count = rows.count;
    part->constraints.all = hx_extract_rows(from, &rows, whole->constraints.all, sizeof(hx_constraint));
    for (int32_t i = 0; i < rows.count; i++)
        hx_renumber_atoms(from, part->constraints.all[i].atoms, 2);
    hx_sort_constraints(from->build, part);

    part->sites = HX_KEEP(from->build, part->atom_count, hx_virtual_site);
    for (const hx_virtual_site *site = whole->sites; site < whole->sites + whole->site_count; site++) {
        if (from->atoms.numbers[site->atom] < 0)
            continue;
        hx_virtual_site *copy = memcpy(&part->sites[part->site_count++], site, sizeof *site);
        hx_renumber_atoms(from, &copy->atom, 1);
        hx_renumber_atoms(from, copy->parents, copy->parent_count);
    }
}

static void vary_like_the_whole(const hx_extraction *from) {
    hx_system *part = from->part;
    struct hx_table_origin *origins = HX_KEEP(from->build, part->parameter_table_count, struct hx_table_origin);
    for (int t = 0; t < part->parameter_table_count; t++) {
        hx_parameter_table *table = (hx_parameter_table *)part->parameter_tables[t];
        const bool is_second = t > 0 && part->parameter_tables[t - 1]->force == table->force;
        origins[t] = from->origins[table->force][is_second];
        uint8_t *marks = HX_SCRATCH(from->build, table->row_count, uint8_t);
        for (int32_t row = 0; row < table->row_count; row++)
            marks[row] = hx_row_varies(origins[t].whole, origins[t].rows[row]);
        hx_vary_table(from->build, part, table, marks);
    }
    part->table_origins = origins;
}

static void extract(hx_build *build, void *argument) {
    hx_extraction *from = argument;
    const hx_system *whole = from->whole;
    const int32_t count = from->atoms.count;
    from->build = build;
    from->atoms.kept = hx_keep_copy(build, from->atoms.kept, count, sizeof(int32_t));
    from->atoms.numbers =
        memset(HX_SCRATCH(build, whole->atom_count, int32_t), -1, whole->atom_count * sizeof(int32_t));
    for (int32_t i = 0; i < count; i++)
        from->atoms.numbers[from->atoms.kept[i]] = i;
    hx_system *part = from->part = HX_KEEP(build, 1, hx_system);
    *part = (hx_system){.atom_count = count,
                        .masses = hx_extract_rows(from, &from->atoms, whole->masses, sizeof(double)),
                        .default_box = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
                        .molecules = hx_lists_by_label(build, HX_SCRATCH(build, count, int32_t), count, 1),
                        .global_count = whole->global_count,
                        .globals = whole->globals,
                        .acts_beyond_terms = whole->acts_beyond_terms,
                        .nonbonded_index = whole->nonbonded_index,
                        .tables = whole->tables};
    part->sizing_box = part->default_box;
    cut_constraints_and_sites(from);
    cut_forces(from);
    hx_list_parameter_tables(build, part);
    vary_like_the_whole(from);
}

hx_status hx_subsystem_make(const hx_system *system, const int32_t *atoms, int32_t count, hx_system **part,
                            hx_error *error) {
    hx_extraction from = {.whole = system, .atoms = {.count = count, .kept = (int32_t *)atoms}};
    hx_arena *arena = NULL;
    *part = NULL;
    HX_TRY(hx_build_run(extract, &from, &arena, error));
    from.part->arena = arena;
    *part = from.part;
    return HX_OK;
}

hx_status hx_subsystem_state(const hx_system *part, const hx_state *state, hx_state **result, hx_error *error) {
    HX_TRY(hx_state_create(part, state->temperature, 0, state->globals, result, error));
    for (int t = 0; t < part->parameter_table_count; t++) {
        const hx_parameter_table *table = part->parameter_tables[t];
        const struct hx_table_origin *origin = &part->table_origins[t];
        for (const int32_t *row = table->varying_rows; row < table->varying_rows + table->varying_count; row++)
            memcpy((*result)->parameters + hx_varying_row_at(table, *row),
                   hx_state_row(state, origin->whole, origin->rows[*row]), table->column_count * sizeof(double));
    }
    return HX_OK;
}
