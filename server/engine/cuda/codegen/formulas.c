#include "engine/cuda/codegen/formulas.h"

#include "base/text.h"
#include "engine/cuda/forces/force.h"

static const char *truth(bool value) {
    return value ? "true" : "false";
}

/* What pair_parameters_in_state needs. */
static void print_table_members(hx_parameter_table table, size_t at, hx_varying_atoms varying, FILE *out) {
    fprintf(out, "static constexpr int PARAMETERS = %d, PARAMETERS_AT = %zu;\n", table.column_count, at);
    fprintf(out, "static constexpr int VARYING = %d, VARYING_AT = %zu, VARYING_INDEX_AT = %zu, IN_STATE_AT = %zu;\n",
            table.varying_count, varying.atoms_at, varying.varying_index_at, varying.in_state_at);
}

static void print_pair_table(const hx_layout *layout, int force, FILE *out) {
    print_table_members(layout->system->forces[force].pairs.table, layout->pair_parameters_at[force],
                        layout->varying_atoms[force], out);
}

/* Where the force is a table by type, an atom's one parameter in the hot kernel is its type. */
void hx_source_print_shared_table(const hx_layout *layout, FILE *out) {
    fprintf(out, "struct shared_table {\n");
    if (layout->shared_force >= 0 && layout->pair_type_count == 0)
        print_pair_table(layout, layout->shared_force, out);
    else
        print_table_members((hx_parameter_table){.column_count = layout->pair_type_count > 0}, layout->pair_types_at,
                            (hx_varying_atoms){0}, out);
    fprintf(out, "};\n[[maybe_unused]] constexpr int SHARED_PARAMETERS = shared_table::PARAMETERS;\n");
}

static void print_custom_pair(const hx_layout *layout, int force, FILE *out) {
    const hx_pair_force *pairs = &layout->system->forces[force].pairs;
    const bool has_reach = pairs->method != HX_NO_CUTOFF;
    fprintf(out, "struct pair_%d {\n", force);
    print_pair_table(layout, force, out);
    fprintf(out, "static constexpr bool HAS_REACH = %s;\n", truth(has_reach));
    fprintf(out, "static constexpr real REACH = (real)%s, SWITCH = (real)%s;\n",
            hx_number_to_text(has_reach ? pairs->cutoff : 1).text,
            hx_number_to_text(has_reach ? pairs->switch_distance : -1).text);
    fprintf(out, "HX_FN real formula(real r, const real *parameter, const real *global, const real *tables, real "
                 "*derivative) {\n"
                 "const real measure[1] = {r};\nreal energy;\n");
    hx_formula_print(pairs->formula, out);
    fprintf(out, "return energy;\n}\n};\n");
}

/* How many atoms a measure takes. */
static int atoms_of(hx_measure_kind kind) {
    return kind == HX_MEASURE_DISTANCE   ? 2
           : kind == HX_MEASURE_ANGLE    ? 3
           : kind == HX_MEASURE_DIHEDRAL ? 4
                                         : kind != HX_MEASURE_BOX;
}

void hx_source_print_measure(const hx_measure *measure, int m, FILE *out) {
    static const char *const functions[] = {[2] = "hx_distance", "hx_angle", "hx_dihedral"};
    const int count = atoms_of(measure->kind);
    const int *slots = measure->slots;
    if (count == 0) {
        fprintf(out, "measure[%d] = self.box_entry(%d, %d);\n", m, slots[0], slots[1]);
    } else if (count == 1) {
        const int axis = (int)measure->kind - HX_MEASURE_X;
        fprintf(out, "const real3 gradients_%d[1] = {{%d, %d, %d}};\n", m, axis == 0, axis == 1, axis == 2);
        fprintf(out, "measure[%d] = self.position(%d).%c;\n", m, slots[0], "xyz"[axis]);
    } else {
        fprintf(out, "real3 gradients_%d[%d];\nmeasure[%d] = %s(", m, count, m, functions[count]);
        for (int k = 1; k < count; k++)
            fprintf(out, "self.between(%d, %d), ", slots[k - 1], slots[k]);
        fprintf(out, "gradients_%d);\n", m);
    }
}

static const char evaluate_head[] =
    "template <typename Term>\n"
    "HX_FN real evaluate(Term &self, const real *parameter, const real *global, const real *tables) {\n";

void hx_source_print_evaluate(const hx_term_force *terms, FILE *out) {
    fputs(evaluate_head, out);
    fprintf(out, "real measure[%1$d], derivative[%1$d], energy;\n", terms->measure_count);
    for (int m = 0; m < terms->measure_count; m++)
        hx_source_print_measure(&terms->measures[m], m, out);
    hx_formula_print(terms->formula, out);
    for (int m = 0; m < terms->measure_count; m++)
        for (int k = 0; k < atoms_of(terms->measures[m].kind); k++)
            fprintf(out, "self.push(%d, gradients_%d[%d], derivative[%d]);\n", terms->measures[m].slots[k], m, k, m);
    fprintf(out, "return energy;\n}\n");
}

static void print_term_set(const hx_layout *layout, int index, FILE *out) {
    static const char *const built_in[] = {[HX_TERMS_OF_EXCEPTIONS] = "exception_term",
                                           [HX_TERMS_OF_EXCLUSIONS] = "exclusion_term",
                                           [HX_TERMS_OF_NONBONDED_PAIRS] = "nonbonded_term"};
    const hx_term_set *set = &layout->term_sets[index];
    fprintf(out, "struct terms_%d {\n", index);
    fprintf(out, "static constexpr int FORCE = %d, FIRST_PACK = %d, END_PACK = %d, ARITY = %d, PARAMETERS = %d;\n",
            set->force, set->first_pack, set->end_pack, set->arity, set->parameter_count);
    fprintf(out, "static constexpr int ATOMS_AT = %zu, PARAMETERS_AT = %zu;\n", set->atoms_at, set->parameters_at);
    fprintf(out, "static constexpr bool USES_BOX = %s, IN_STATE = %s;\n", truth(set->uses_box), truth(set->in_state));
    if (set->kind == HX_TERMS_OF_FORMULA)
        hx_source_print_evaluate(hx_terms_of(&layout->system->forces[set->force]), out);
    else if (set->kind == HX_TERMS_OF_CUSTOM_PAIRS)
        fprintf(out, "%sreturn custom_pair_term<pair_%d>(self, parameter, global, tables);\n}\n", evaluate_head,
                set->force);
    else
        fprintf(out, "%sreturn %s(self, parameter);\n}\n", evaluate_head, built_in[set->kind]);
    fprintf(out, "};\n");
}

static void print_group_pair_set(const hx_layout *layout, int index, FILE *out) {
    const hx_group_pair_set *set = &layout->group_pair_sets[index];
    fprintf(out, "struct group_pairs_%d {\n", index);
    if (set->force == layout->system->nonbonded_index)
        fprintf(out, "using Pair = alchemical_group_pair;\n");
    else
        fprintf(out, "using Pair = custom_group_pair<pair_%d>;\n", set->force);
    fprintf(out, "static constexpr int FORCE = %d, FIRST_I_ATOM = %d, END_I_ATOM = %d, CLASSES = %d;\n", set->force,
            set->first_i_atom, set->end_i_atom, set->class_count);
    fprintf(out, "static constexpr int ATOMS_AT = %zu, CLASSES_AT = %zu, WEIGHTS_AT = %zu;\n", set->atoms_at,
            set->classes_at, set->weights_at);
    fprintf(out, "static constexpr int EXCLUSION_STARTS_AT = %zu, EXCLUSION_ITEMS_AT = %zu;\n",
            set->exclusion_starts_at, set->exclusion_items_at);
    fprintf(out, "static constexpr bool USES_BOX = %s;\n};\n", truth(set->uses_box));
}

static void print_set_list(const char *name, const char *prefix, int count, FILE *out) {
    fprintf(out, "using %s = set_list<", name);
    for (int i = 0; i < count; i++)
        fprintf(out, "%s%s_%d", i > 0 ? ", " : "", prefix, i);
    fprintf(out, ">;\n");
}

void hx_source_print_shared_pair(const hx_layout *layout, FILE *out) {
    if (layout->shared_force < 0) {
        fprintf(out, "struct shared_pair;\n");
        return;
    }
    fprintf(out, "#include \"physics/table.h\"\n");
    print_custom_pair(layout, layout->shared_force, out);
    fprintf(out, "using shared_pair = pair_%d;\n", layout->shared_force);
}

void hx_source_print_formulas(const hx_layout *layout, FILE *out) {
    fprintf(out, "#include \"nonbonded/group_pairs.cuh\"\n");
    for (int f = 0; f < layout->system->force_count; f++)
        if (hx_pairs_of(&layout->system->forces[f]))
            print_custom_pair(layout, f, out);
    for (int i = 0; i < layout->term_set_count; i++)
        print_term_set(layout, i, out);
    for (int i = 0; i < layout->group_pair_set_count; i++)
        print_group_pair_set(layout, i, out);
    print_set_list("term_sets", "terms", layout->term_set_count, out);
    print_set_list("energy_group_pair_sets", "group_pairs", layout->group_pair_set_count, out);
    int with_forces = 0;
    while (with_forces < layout->group_pair_set_count &&
           layout->group_pair_sets[with_forces].first_i_atom < layout->first_alchemical_i_atom)
        with_forces++;
    print_set_list("force_group_pair_sets", "group_pairs", with_forces, out);
}

bool hx_formula_varies(const hx_system *system, const hx_formula *formula) {
    for (int global = 0; global < system->global_count; global++)
        if (hx_formula_reads_global(formula, global))
            return true;
    return false;
}
