#include "model/subsystem.h"

#include "base/lists.h"
#include "model/constraints.h"
#include "model/overrides.h"

#include <string.h>

/* Which of a list's items are kept. */
typedef struct {
    int32_t count;
    int32_t *kept;    /* ascending; in the part's memory */
    int32_t *numbers; /* each item's among them, or -1 */
} selection;

/* For each of the part's tables: the rows of the whole System's that it has. */
struct hx_table_origin {
    const hx_parameter_table *whole;
    const int32_t *rows;
};

typedef struct {
    hx_build *build;
    const hx_system *whole;
    selection atoms;
    hx_system *part;
    struct hx_table_origin (*origins)[2]; /* by force */
} extraction;

/* Keeps the rows, `arity` atoms in each `stride`, that have only the part's atoms. */
static selection select_rows(const extraction *from, const void *rows, int32_t count, int arity, size_t stride) {
    selection chosen = {.numbers = HX_SCRATCH(from->build, count, int32_t)};
    int32_t *kept = HX_SCRATCH(from->build, count, int32_t);
    for (int32_t row = 0; row < count; row++) {
        const int32_t *atoms = (const int32_t *)((const char *)rows + row * stride);
        bool is_inside = true;
        for (int k = 0; k < arity; k++)
            is_inside &= from->atoms.numbers[atoms[k]] >= 0;
        chosen.numbers[row] = is_inside ? chosen.count : -1;
        if (is_inside)
            kept[chosen.count++] = row;
    }
    chosen.kept = hx_keep_copy(from->build, kept, chosen.count, sizeof *kept);
    return chosen;
}

static void *copy_rows(const extraction *from, const selection *chosen, const void *rows, size_t stride) {
    char *copy = hx_keep(from->build, chosen->count, stride);
    for (int32_t i = 0; i < chosen->count && stride > 0; i++)
        memcpy(copy + i * stride, (const char *)rows + chosen->kept[i] * stride, stride);
    return copy;
}

static void renumber(const extraction *from, int32_t *atoms, size_t count) {
    for (size_t i = 0; i < count; i++)
        atoms[i] = from->atoms.numbers[atoms[i]];
}

static int32_t *copy_atom_set(const extraction *from, const int32_t *atoms, int32_t *count) {
    const selection chosen = select_rows(from, atoms, *count, 1, sizeof *atoms);
    int32_t *copy = copy_rows(from, &chosen, atoms, sizeof *atoms);
    renumber(from, copy, *count = chosen.count);
    return copy;
}

static hx_lists copy_exclusions(const extraction *from, const hx_lists *whole) {
    const int32_t count = from->atoms.count;
    hx_lists lists = {count, HX_KEEP(from->build, count + 1, int32_t),
                      HX_KEEP(from->build, (size_t)count * count, int32_t)};
    for (int32_t i = 0; i < count; i++) {
        lists.starts[i + 1] = lists.starts[i];
        for (int32_t item = whole->starts[from->atoms.kept[i]]; item < whole->starts[from->atoms.kept[i] + 1]; item++)
            if (from->atoms.numbers[whole->items[item]] >= 0)
                lists.items[lists.starts[i + 1]++] = from->atoms.numbers[whole->items[item]];
    }
    return lists;
}

/* ---- Forces. Each starts as a copy of the whole System's, and false leaves it out. ---- */

static bool cut_terms(extraction *from, int index, hx_force *force) {
    hx_term_force *terms = &force->terms;
    for (int m = 0; m < terms->measure_count; m++)
        if (terms->measures[m].kind > HX_MEASURE_DIHEDRAL)
            return false;
    const size_t stride = terms->arity * sizeof(int32_t);
    const selection rows = select_rows(from, terms->atoms, terms->count, terms->arity, stride);
    terms->count = rows.count;
    terms->atoms = copy_rows(from, &rows, terms->atoms, stride);
    renumber(from, terms->atoms, (size_t)rows.count * terms->arity);
    terms->parameters = copy_rows(from, &rows, terms->parameters, terms->parameter_count * sizeof(double));
    terms->periodic = false;
    from->origins[index][0] = (struct hx_table_origin){&from->whole->forces[index].terms.table, rows.kept};
    return rows.count > 0;
}

static hx_offset *copy_offsets(const extraction *from, const selection *targets, const hx_offset *offsets,
                               int32_t *count) {
    hx_offset *copy = HX_SCRATCH(from->build, *count, hx_offset);
    int32_t kept = 0;
    for (int32_t i = 0; i < *count; i++) {
        copy[kept] = offsets[i];
        copy[kept].target = targets->numbers[offsets[i].target];
        kept += copy[kept].target >= 0;
    }
    return hx_keep_copy(from->build, copy, *count = kept, sizeof *copy);
}

static bool cut_nonbonded(extraction *from, int index, hx_force *force) {
    const hx_nonbonded_force *whole = &from->whole->forces[index].nonbonded;
    const selection pairs = select_rows(from, whole->exception_atoms, whole->exception_count, 2, sizeof(hx_atom_pair));
    hx_nonbonded_force *part = &force->nonbonded;
    *part =
        (hx_nonbonded_force){.method = HX_NO_CUTOFF,
                             .switch_distance = -1,
                             .reaction_field_dielectric = 1,
                             .particles = copy_rows(from, &from->atoms, whole->particles, sizeof(hx_charge_lj)),
                             .exception_count = pairs.count,
                             .exception_atoms = copy_rows(from, &pairs, whole->exception_atoms, sizeof(hx_atom_pair)),
                             .exceptions = copy_rows(from, &pairs, whole->exceptions, sizeof(hx_charge_lj)),
                             .exclusions = copy_exclusions(from, &whole->exclusions),
                             .particle_offset_count = whole->particle_offset_count,
                             .exception_offset_count = whole->exception_offset_count};
    renumber(from, (int32_t *)part->exception_atoms, 2 * (size_t)pairs.count);
    part->particle_offsets = copy_offsets(from, &from->atoms, whole->particle_offsets, &part->particle_offset_count);
    part->exception_offsets = copy_offsets(from, &pairs, whole->exception_offsets, &part->exception_offset_count);
    from->origins[index][0] = (struct hx_table_origin){&whole->particle_table, from->atoms.kept};
    from->origins[index][1] = (struct hx_table_origin){&whole->exception_table, pairs.kept};
    return true;
}

static bool cut_pairs(extraction *from, int index, hx_force *force) {
    hx_pair_force *pairs = &force->pairs;
    pairs->method = HX_NO_CUTOFF;
    pairs->cutoff = 0;
    pairs->switch_distance = -1;
    pairs->long_range_correction = false;
    pairs->long_range = NULL;
    pairs->parameters = copy_rows(from, &from->atoms, pairs->parameters, pairs->parameter_count * sizeof(double));
    pairs->inert = copy_rows(from, &from->atoms, pairs->inert, sizeof(bool));
    pairs->exclusions = copy_exclusions(from, &pairs->exclusions);
    pairs->groups = hx_keep_copy(from->build, pairs->groups, pairs->group_count, sizeof *pairs->groups);
    for (hx_interaction_group *group = pairs->groups; group < pairs->groups + pairs->group_count; group++)
        for (int set = 0; set < 2; set++)
            group->sets[set] = copy_atom_set(from, group->sets[set], &group->sizes[set]);
    from->origins[index][0] = (struct hx_table_origin){&from->whole->forces[index].pairs.table, from->atoms.kept};
    return true;
}

static bool cut_gbsa(extraction *from, int index, hx_force *force) {
    (void)index;
    force->gbsa.method = HX_NO_CUTOFF;
    force->gbsa.particles = copy_rows(from, &from->atoms, force->gbsa.particles, sizeof(hx_gbsa_particle));
    return true;
}

/* A force that is left out keeps its place in the list. */
static void cut_forces(extraction *from) {
    static bool (*const cuts[])(extraction *, int, hx_force *) = {[HX_FORCE_TERMS] = cut_terms,
                                                                  [HX_FORCE_NONBONDED] = cut_nonbonded,
                                                                  [HX_FORCE_PAIRS] = cut_pairs,
                                                                  [HX_FORCE_GBSA] = cut_gbsa};
    hx_system *part = from->part;
    part->force_count = from->whole->force_count;
    part->forces = hx_keep_copy(from->build, from->whole->forces, part->force_count, sizeof(hx_force));
    from->origins = hx_scratch(from->build, part->force_count, sizeof *from->origins);
    for (int f = 0; f < part->force_count; f++) {
        hx_force *force = &part->forces[f];
        const bool has_cut = force->kind < sizeof cuts / sizeof *cuts && cuts[force->kind];
        if (!has_cut || !cuts[force->kind](from, f, force))
            *force = (hx_force){.kind = HX_FORCE_NO_ENERGY, .type = force->type, .name = force->name};
    }
}

/* ---- The rest ---- */

static void cut_constraints_and_sites(const extraction *from) {
    const hx_system *whole = from->whole;
    hx_system *part = from->part;
    const selection rows =
        select_rows(from, whole->constraints.all, whole->constraints.count, 2, sizeof(hx_constraint));
    part->constraints.count = rows.count;
    part->constraints.all = copy_rows(from, &rows, whole->constraints.all, sizeof(hx_constraint));
    for (int32_t i = 0; i < rows.count; i++)
        renumber(from, part->constraints.all[i].atoms, 2);
    hx_sort_constraints(from->build, part);

    part->sites = HX_KEEP(from->build, part->atom_count, hx_virtual_site);
    for (const hx_virtual_site *site = whole->sites; site < whole->sites + whole->site_count; site++) {
        if (from->atoms.numbers[site->atom] < 0)
            continue;
        hx_virtual_site *copy = memcpy(&part->sites[part->site_count++], site, sizeof *site);
        renumber(from, &copy->atom, 1);
        renumber(from, copy->parents, copy->parent_count);
    }
}

static void vary_like_the_whole(const extraction *from) {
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
    extraction *from = argument;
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
                        .masses = copy_rows(from, &from->atoms, whole->masses, sizeof(double)),
                        .default_box = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
                        .molecules = hx_lists_by_label(build, HX_SCRATCH(build, count, int32_t), count, 1),
                        .global_count = whole->global_count,
                        .globals = whole->globals,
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
    extraction from = {.whole = system, .atoms = {.count = count, .kept = (int32_t *)atoms}};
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
