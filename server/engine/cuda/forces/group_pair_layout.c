#include "engine/cuda/forces/group_pair_layout.h"

#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/codegen/particles.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"
#include "model/forces/ljpme.h"

/* Leaves each pair of classes to the smaller, and marks the classes whose atoms are then i-atoms. */
static bool *choose_i_classes(hx_build *build, const hx_pair_classes *classes, int32_t atom_count) {
    int32_t *sizes = HX_SCRATCH(build, classes->count, int32_t);
    bool *is_i_class = HX_SCRATCH(build, classes->count, bool);
    for (int32_t atom = 0; atom < atom_count; atom++)
        sizes[classes->of_atom[atom]]++;
    for (int32_t a = 0; a < classes->count; a++) {
        for (int32_t b = 0; b < classes->count; b++) {
            int32_t *weight = &classes->weights[a * classes->count + b];
            if (sizes[b] < sizes[a] || (sizes[b] == sizes[a] && b < a))
                *weight = 0;
            is_i_class[a] = is_i_class[a] || *weight != 0;
        }
    }
    return is_i_class;
}

static void add_set(hx_build *build, hx_layout *layout, hx_group_pair_set set, const hx_pair_classes *classes,
                    const hx_lists *exclusions) {
    const int32_t atom_count = layout->system->atom_count;
    const bool *is_i_class = choose_i_classes(build, classes, atom_count);
    int32_t *i_atoms = HX_SCRATCH(build, atom_count, int32_t), i_atom_count = 0;
    for (int32_t atom = 0; atom < atom_count; atom++)
        if (is_i_class[classes->of_atom[atom]])
            i_atoms[i_atom_count++] = atom;
    if (i_atom_count == 0)
        return;
    set.first_i_atom = layout->i_atom_count;
    set.end_i_atom = layout->i_atom_count += i_atom_count;
    set.class_count = classes->count;
    set.atoms_at = hx_layout_copy_integers(build, layout, i_atoms, i_atom_count);
    set.classes_at = hx_layout_copy_integers(build, layout, classes->of_atom, atom_count);
    set.weights_at = hx_layout_copy_integers(build, layout, classes->weights, (size_t)classes->count * classes->count);
    set.exclusion_starts_at = hx_layout_copy_integers(build, layout, exclusions->starts, (size_t)atom_count + 1);
    set.exclusion_items_at = hx_layout_copy_integers(build, layout, exclusions->items, exclusions->starts[atom_count]);
    for (int32_t i = 0; i < i_atom_count; i++)
        for (int32_t item = exclusions->starts[i_atoms[i]]; item < exclusions->starts[i_atoms[i] + 1]; item++)
            layout->integers[set.classes_at + exclusions->items[item]] |= HX_MAY_BE_EXCLUDED;
    layout->group_pair_sets[layout->group_pair_set_count++] = set;
}

static void add_pair_table(hx_build *build, hx_layout *layout, int force) {
    const hx_parameter_table *table = &layout->system->forces[force].pairs.table;
    layout->pair_parameters_at[force] =
        hx_layout_copy_reals(build, layout, table->values, (size_t)table->row_count * table->column_count);
    if (table->varying_count == 0)
        return;
    hx_varying_atoms *varying = &layout->varying_atoms[force];
    varying->atoms_at = hx_layout_copy_integers(build, layout, table->varying_rows, table->varying_count);
    varying->varying_index_at = hx_layout_copy_integers(build, layout, table->varying_places, table->row_count);
    varying->in_state_at =
        hx_layout_add_state_parameters(build, layout, (size_t)table->varying_count * table->column_count);
}

/* Adds the force's pairs that depend on the state, or the others. */
static void add_custom_pairs(hx_build *build, hx_layout *layout, int force, bool varying) {
    const int32_t atom_count = layout->system->atom_count;
    const hx_pair_force *pairs = &layout->system->forces[force].pairs;
    const bool all_vary = hx_formula_varies(layout->system, pairs->formula);
    if (varying ? !all_vary && pairs->table.varying_count == 0 : all_vary)
        return;
    const hx_pair_classes classes = all_vary ? hx_classify_atoms(build, atom_count, pairs)
                                             : hx_classify_by_table(build, atom_count, pairs, varying);
    add_set(build, layout, (hx_group_pair_set){.force = force, .uses_box = pairs->method == HX_CUTOFF_PERIODIC},
            &classes, &pairs->exclusions);
}

static void add_custom_forces(hx_build *build, hx_layout *layout, bool varying) {
    const hx_system *system = layout->system;
    for (int f = 0; f < system->force_count; f++) {
        if (!hx_pairs_of(&system->forces[f]))
            continue;
        if (hx_formula_varies(system, system->forces[f].pairs.formula) == varying)
            add_pair_table(build, layout, f);
        if (f != layout->shared_force)
            add_custom_pairs(build, layout, f, varying);
    }
}

/* Those of the hot kernel's pairs that have a marked atom, for one of its two forces. */
static void add_marked_pairs(hx_build *build, hx_layout *layout, int force, const bool *is_marked) {
    enum { ORDINARY = 1, MARKED, CLASSES };
    const int32_t atom_count = layout->system->atom_count;
    int32_t weights[CLASSES][CLASSES] = {[ORDINARY][MARKED] = 1, [MARKED][ORDINARY] = 1, [MARKED][MARKED] = 1};
    const hx_pair_classes classes = {CLASSES, HX_SCRATCH(build, atom_count, int32_t), (int32_t *)weights};
    for (int32_t atom = 0; atom < atom_count; atom++)
        classes.of_atom[atom] = is_marked[atom] ? MARKED : ORDINARY;
    add_set(build, layout, (hx_group_pair_set){.force = force, .uses_box = layout->wrapped}, &classes,
            &layout->nonbonded->exclusions);
}

static void add_alchemical_pairs(hx_build *build, hx_layout *layout) {
    bool *is_alchemical = HX_SCRATCH(build, layout->system->atom_count, bool);
    for (int32_t atom = 0; atom < layout->system->atom_count; atom++)
        is_alchemical[atom] = hx_layout_is_alchemical(layout, atom);
    add_marked_pairs(build, layout, layout->system->nonbonded_index, is_alchemical);
}

/* The hot kernel's other pairs are the same in both of an ATMForce's frames. With many displaced atoms, it is faster to
 * run it whole. */
static void add_displaced_pairs(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    const hx_atm_force *atm = system->atm;
    layout->pairs_by_difference =
        layout->pairs_in_atm && atm->follows_difference && atm->displaced_count <= system->atom_count / 4;
    if (!layout->pairs_by_difference)
        return;
    bool *is_displaced = HX_SCRATCH(build, system->atom_count, bool);
    for (int32_t i = 0; i < atm->displaced_count; i++)
        is_displaced[atm->displaced[i].atom] = true;
    if (system->nonbonded_index >= 0)
        add_marked_pairs(build, layout, system->nonbonded_index, is_displaced);
    if (layout->shared_force >= 0)
        add_marked_pairs(build, layout, layout->shared_force, is_displaced);
}

/* A quarter of the atoms are in nearly half of the pairs, and the hot kernel does all pairs faster than the kernel of
 * group pairs does half. LJPME's second mesh has no short cut for states at all. */
static bool varies_widely(const hx_layout *layout) {
    int32_t varying = layout->nonbonded ? layout->nonbonded->particle_table.varying_count : 0;
    if (layout->shared_force >= 0)
        varying = hx_most(varying, layout->system->forces[layout->shared_force].pairs.table.varying_count);
    return varying > layout->system->atom_count / 4 || hx_dispersion_mesh_varies(layout->nonbonded);
}

void hx_layout_group_pairs(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    layout->group_pair_sets = HX_KEEP(build, 2 * (size_t)system->force_count, hx_group_pair_set);
    layout->pair_parameters_at = HX_KEEP(build, system->force_count, size_t);
    layout->varying_atoms = HX_KEEP(build, system->force_count, hx_varying_atoms);
    layout->group_pair_warps = 4;
    if (!layout->sorted)
        return;
    add_displaced_pairs(build, layout);
    layout->first_common_i_atom = layout->i_atom_count;
    add_custom_forces(build, layout, false);
    layout->first_varying_i_atom = layout->i_atom_count;
    add_custom_forces(build, layout, true);
    layout->first_alchemical_i_atom = layout->i_atom_count;
    layout->varies_widely = varies_widely(layout);
    if (layout->shared_force >= 0 && !layout->varies_widely)
        add_custom_pairs(build, layout, layout->shared_force, true);
    if (layout->alchemical_count > 0 && !layout->varies_widely)
        add_alchemical_pairs(build, layout);
}
