#include "engine/cuda/methods/du_dp_layout.h"

#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"

#include <string.h>

/* Some rows of a table. */
typedef struct {
    int32_t count;
    int32_t *rows;
} selection;

/* NULL marks select all. */
static selection select_rows(hx_build *build, const bool *marks, int32_t count) {
    selection chosen = {0, HX_SCRATCH(build, count, int32_t)};
    for (int32_t row = 0; row < count; row++)
        if (!marks || marks[row])
            chosen.rows[chosen.count++] = row;
    return chosen;
}

static bool *mark_targets(hx_build *build, int32_t row_count, const hx_offset *offsets, int32_t offset_count) {
    bool *marks = HX_SCRATCH(build, row_count, bool);
    for (int32_t i = 0; i < offset_count; i++)
        marks[offsets[i].target] = true;
    return marks;
}

static int add_table(hx_build *build, hx_du_dp_layout *du_dp, const hx_parameter_table *table, const bool *offset) {
    hx_layout *storage = &du_dp->storage;
    hx_du_dp_table *made = &du_dp->tables[du_dp->table_count];
    *made = (hx_du_dp_table){
        .table = table,
        .values_at =
            hx_layout_copy_reals(build, storage, table->values, (size_t)table->row_count * table->column_count),
        .varying_rows = HX_KEEP(build, offset ? table->row_count : table->varying_count, int32_t),
        .varying_index_at =
            hx_layout_add_integers(build, storage, offset || table->varying_count ? table->row_count : 0, -1),
        .state_at = du_dp->state_reals,
    };
    for (int32_t row = 0; row < table->row_count; row++) {
        if (hx_row_varies(table, row) || (offset && offset[row])) {
            storage->integers[made->varying_index_at + row] = made->varying_count;
            made->varying_rows[made->varying_count++] = row;
        }
    }
    du_dp->state_reals += (size_t)made->varying_count * table->column_count;
    return du_dp->table_count++;
}

static void add_part(hx_build *build, hx_du_dp_layout *du_dp, hx_du_dp_part part, selection chosen) {
    part.count = chosen.count;
    part.rows_at = hx_layout_copy_integers(build, &du_dp->storage, chosen.rows, chosen.count);
    if (part.count > 0)
        du_dp->parts[du_dp->part_count++] = part;
}

/* ---- Terms and exceptions ---- */

static void add_terms(hx_build *build, hx_du_dp_layout *du_dp, hx_du_dp_part part, selection chosen,
                      const int32_t *atoms, int32_t first_atom) {
    if (part.width == 0)
        return;
    part.atoms_at = hx_layout_add_integers(build, &du_dp->storage, (size_t)chosen.count * part.arity, 0);
    int32_t *next = du_dp->storage.integers + part.atoms_at;
    for (int32_t i = 0; i < chosen.count; i++)
        for (int k = 0; k < part.arity; k++)
            *next++ = first_atom + atoms[(size_t)chosen.rows[i] * part.arity + k];
    add_part(build, du_dp, part, chosen);
}

static void add_term_force(hx_build *build, hx_du_dp_layout *du_dp, int f) {
    const hx_layout *layout = du_dp->layout;
    const hx_force *force = &layout->system->forces[f];
    const hx_term_force *terms = hx_terms_of(force);
    const int32_t first_atom = layout->first_points[f];
    hx_du_dp_part part = {.kind = HX_DU_DP_OF_TERMS,
                          .force = f,
                          .table = add_table(build, du_dp, &terms->table, NULL),
                          .uses_box = terms->periodic,
                          .arity = terms->arity};
    for (int for_globals = 0; for_globals < 2; for_globals++) {
        part.for_globals = for_globals;
        part.width = for_globals ? du_dp->derived[f].global_count : terms->parameter_count;
        add_terms(build, du_dp, part, select_rows(build, NULL, terms->count), terms->atoms, first_atom);
    }
}

static void add_exceptions(hx_build *build, hx_du_dp_layout *du_dp, int f) {
    const hx_nonbonded_force *force = &du_dp->layout->system->forces[f].nonbonded;
    const bool *offset =
        mark_targets(build, force->exception_count, force->exception_offsets, force->exception_offset_count);
    hx_du_dp_part part = {.kind = HX_DU_DP_OF_EXCEPTIONS,
                          .force = f,
                          .table = add_table(build, du_dp, &force->exception_table, offset),
                          .width = 3,
                          .uses_box = force->exceptions_periodic && force->method >= HX_CUTOFF_PERIODIC,
                          .arity = 2};
    for (int for_globals = 0; for_globals < 2; for_globals++) {
        part.for_globals = for_globals;
        add_terms(build, du_dp, part, select_rows(build, for_globals ? offset : NULL, force->exception_count),
                  (const int32_t *)force->exception_atoms, 0);
    }
}

/* ---- Atoms ---- */

/* What the parts of one force share. A partner that is inert has class 0. */
static hx_du_dp_part begin_atoms(hx_build *build, hx_du_dp_layout *du_dp, const hx_pair_classes *classes,
                                 const bool *inert, const hx_lists *exclusions) {
    hx_layout *storage = &du_dp->storage;
    const int32_t atom_count = du_dp->layout->system->atom_count;
    const hx_du_dp_part part = {
        .class_count = classes->count,
        .classes_at = hx_layout_add_integers(build, storage, atom_count, 0),
        .exclusion_starts_at = hx_layout_copy_integers(build, storage, exclusions->starts, (size_t)atom_count + 1),
        .exclusion_items_at =
            hx_layout_copy_integers(build, storage, exclusions->items, exclusions->starts[atom_count]),
    };
    for (int32_t atom = 0; atom < atom_count; atom++)
        storage->integers[part.classes_at + atom] =
            (inert && inert[atom] ? 0 : classes->of_atom[atom]) |
            (exclusions->starts[atom] < exclusions->starts[atom + 1] ? HX_MAY_BE_EXCLUDED : 0);
    return part;
}

/* An i-atom's own class comes after all partners', and has their weights doubled; or not, for the classes in `halved`.
 */
static void add_atoms(hx_build *build, hx_du_dp_layout *du_dp, hx_du_dp_part part, selection chosen,
                      const hx_pair_classes *classes, const bool *halved) {
    hx_layout *storage = &du_dp->storage;
    const size_t square = (size_t)classes->count * classes->count;
    if (part.width == 0)
        return;
    part.own_classes_at = hx_layout_add_integers(build, storage, chosen.count, 0);
    for (int32_t i = 0; i < chosen.count; i++)
        storage->integers[part.own_classes_at + i] = classes->count + classes->of_atom[chosen.rows[i]];
    part.weights_at = hx_layout_add_integers(build, storage, 2 * square, 0);
    for (size_t i = 0; i < square; i++)
        storage->integers[part.weights_at + square + i] =
            classes->weights[i] * (halved && halved[i % classes->count] ? 1 : 2);
    add_part(build, du_dp, part, chosen);
}

/* Enough classes to meet every pair: of two that meet, the smaller. */
static bool *choose_covering_classes(hx_build *build, const hx_pair_classes *classes, int32_t atom_count) {
    int32_t *sizes = HX_SCRATCH(build, classes->count, int32_t);
    bool *chosen = HX_SCRATCH(build, classes->count, bool);
    for (int32_t atom = 0; atom < atom_count; atom++)
        sizes[classes->of_atom[atom]]++;
    for (int32_t a = 0; a < classes->count; a++)
        for (int32_t b = a; b < classes->count; b++)
            if (classes->weights[a * classes->count + b] != 0)
                chosen[sizes[a] <= sizes[b] ? a : b] = true;
    return chosen;
}

/* An inert atom's energy is zero whatever the globals, but not whatever its own parameters. */
static void add_pair_force(hx_build *build, hx_du_dp_layout *du_dp, int f) {
    const int32_t atom_count = du_dp->layout->system->atom_count;
    const hx_pair_force *force = &du_dp->layout->system->forces[f].pairs;
    hx_pair_force with_all = *force;
    with_all.inert = HX_SCRATCH(build, atom_count, bool);
    const hx_pair_classes classes = hx_classify_atoms(build, atom_count, &with_all);
    hx_du_dp_part part = begin_atoms(build, du_dp, &classes, force->inert, &force->exclusions);
    part.kind = HX_DU_DP_OF_PAIRS;
    part.force = f;
    part.table = add_table(build, du_dp, &force->table, NULL);
    part.uses_box = force->method == HX_CUTOFF_PERIODIC;
    part.width = force->parameter_count;
    add_atoms(build, du_dp, part, select_rows(build, NULL, atom_count), &classes, NULL);

    const bool *covering = choose_covering_classes(build, &classes, atom_count);
    bool *is_i_atom = HX_SCRATCH(build, atom_count, bool);
    for (int32_t atom = 0; atom < atom_count; atom++)
        is_i_atom[atom] = covering[classes.of_atom[atom]] && !force->inert[atom];
    part.for_globals = true;
    part.width = du_dp->derived[f].global_count;
    add_atoms(build, du_dp, part, select_rows(build, is_i_atom, atom_count), &classes, covering);
}

static void add_particles(hx_build *build, hx_du_dp_layout *du_dp, int f) {
    const int32_t atom_count = du_dp->layout->system->atom_count;
    const hx_nonbonded_force *force = &du_dp->layout->system->forces[f].nonbonded;
    const hx_pair_classes classes = {1, HX_SCRATCH(build, atom_count, int32_t), (int32_t[]){1}};
    const bool *offset = mark_targets(build, atom_count, force->particle_offsets, force->particle_offset_count);
    hx_du_dp_part part = begin_atoms(build, du_dp, &classes, NULL, &force->exclusions);
    part.kind = HX_DU_DP_OF_PARTICLES;
    part.force = f;
    part.table = add_table(build, du_dp, &force->particle_table, offset);
    part.uses_box = force->method >= HX_CUTOFF_PERIODIC;
    part.width = 3;
    for (int for_globals = 0; for_globals < 2; for_globals++) {
        part.for_globals = for_globals;
        add_atoms(build, du_dp, part, select_rows(build, for_globals ? offset : NULL, atom_count), &classes, NULL);
    }
}

/* ---- The whole ---- */

typedef struct {
    const hx_system *system;
    int force;
} derivation;

static void try_to_derive(hx_build *build, void *argument) {
    const derivation *of = argument;
    hx_derive_force(build, of->system, of->force);
}

static void make_layout(hx_build *build, void *argument) {
    hx_du_dp_layout *du_dp = argument;
    const hx_system *system = du_dp->layout->system;
    hx_layout *storage = &du_dp->storage;
    du_dp->derived = HX_KEEP(build, system->force_count, hx_derived_force);
    du_dp->tables = HX_KEEP(build, system->force_count + 1, hx_du_dp_table);
    du_dp->parts = HX_KEEP(build, 2 * (system->force_count + 1), hx_du_dp_part);
    du_dp->state_reals = system->global_count;
    for (int f = 0; f < system->force_count; f++) {
        hx_error ignored;
        if (hx_build_run(try_to_derive, &(derivation){system, f}, NULL, &ignored) != HX_LIMIT_EXCEEDED)
            du_dp->derived[f] = hx_derive_force(build, system, f);
        if (f == system->nonbonded_index) {
            add_particles(build, du_dp, f);
            add_exceptions(build, du_dp, f);
        } else if (du_dp->derived[f].formula && hx_pairs_of(&system->forces[f])) {
            add_pair_force(build, du_dp, f);
        } else if (du_dp->derived[f].formula) {
            add_term_force(build, du_dp, f);
        }
    }
    storage->integers = hx_keep_copy(build, storage->integers, storage->integer_count, sizeof *storage->integers);
    storage->reals = hx_keep_copy(build, storage->reals, storage->real_count, sizeof *storage->reals);
}

hx_status hx_du_dp_layout_make(const hx_layout *layout, hx_du_dp_layout *du_dp, hx_error *error) {
    *du_dp = (hx_du_dp_layout){.layout = layout};
    return hx_build_run(make_layout, du_dp, &du_dp->arena, error);
}

void hx_du_dp_layout_close(hx_du_dp_layout *du_dp) {
    hx_arena_free(du_dp->arena);
    du_dp->arena = NULL;
}
