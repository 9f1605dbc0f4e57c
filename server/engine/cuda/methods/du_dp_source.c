/* Prints the structs and kernels that fit kernels/methods/du_dp.cu to one System. */
#include "base/text.h"
#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/forces/force.h"
#include "engine/cuda/forces/pme/screening.h"
#include "engine/cuda/methods/du_dp_layout.h"
#include "engine/pair_rule.h"

static void print_integer(const char *name, long long value, FILE *out) {
    fprintf(out, "static constexpr long long %s = %lld;\n", name, value);
}

static void print_count(const char *name, int value, FILE *out) {
    fprintf(out, "static constexpr int %s = %d;\n", name, value);
}

static void print_flag(const char *name, bool value, FILE *out) {
    fprintf(out, "static constexpr bool %s = %s;\n", name, value ? "true" : "false");
}

static void print_real(const char *name, double value, FILE *out) {
    fprintf(out, "static constexpr real %s = (real)%s;\n", name, hx_number_to_text(value).text);
}

static void print_table(const hx_du_dp_table *table, int number, FILE *out) {
    fprintf(out, "struct table_%d {\n", number);
    print_count("COLUMNS", table->table->column_count, out);
    print_flag("VARIES", table->varying_count > 0, out);
    print_integer("VALUES_AT", (long long)table->values_at, out);
    print_integer("VARYING_INDEX_AT", (long long)table->varying_index_at, out);
    print_integer("STATE_AT", (long long)table->state_at, out);
    fprintf(out, "};\n");
}

static void print_formula(const hx_force *force, const hx_derived_force *derived, int number, FILE *out) {
    static const char inputs[] = "const real *parameter, const real *global, const real *tables, real *derivative";
    const hx_term_force *terms = hx_terms_of(force);
    fprintf(out, "struct formula_%d {\n", number);
    print_count("DERIVATIVES", derived->sides * derived->table->column_count + derived->global_count, out);
    if (terms) {
        fprintf(out, "template <typename Term> HX_FN void evaluate(const Term &self, %s) {\nreal measure[%d];\n",
                inputs, terms->measure_count);
        for (int m = 0; m < terms->measure_count; m++)
            hx_source_print_measure(&terms->measures[m], m, out);
    } else {
        fprintf(out, "HX_FN void evaluate(real r, %s) {\nconst real measure[1] = {r};\n", inputs);
    }
    fprintf(out, "[[maybe_unused]] real energy;\n");
    hx_formula_print(derived->formula, out);
    fprintf(out, "}\n};\n");
}

static void print_reach(hx_pair_method method, double cutoff, double switch_distance, FILE *out) {
    fprintf(out, "struct Pair {\n");
    print_flag("HAS_REACH", method != HX_NO_CUTOFF, out);
    print_real("REACH", method != HX_NO_CUTOFF ? cutoff : 1, out);
    print_real("SWITCH", method != HX_NO_CUTOFF ? switch_distance : -1, out);
    fprintf(out, "};\n");
}

static void print_nonbonded(const hx_nonbonded_force *force, FILE *out) {
    const hx_pair_rule rule = hx_pair_rule_of(force);
    print_reach(force->method, force->cutoff, force->switch_distance, out);
    print_real("ALPHA", rule.alpha, out);
    print_real("CURVATURE", rule.curvature, out);
    print_real("SHIFT", rule.shift, out);
    print_real("INVERSE_SWITCH_WIDTH", rule.inverse_switch_width, out);
    print_flag("EXCEPTIONS_USE_BOX", force->exceptions_periodic, out);
}

/* As group_pair_search takes it. */
static void print_search(const hx_du_dp_part *part, FILE *out) {
    print_count("FIRST_I_ATOM", 0, out);
    print_count("CLASSES", part->class_count, out);
    print_integer("ATOMS_AT", (long long)part->rows_at, out);
    print_integer("CLASSES_AT", (long long)part->classes_at, out);
    print_integer("OWN_CLASSES_AT", (long long)part->own_classes_at, out);
    print_integer("WEIGHTS_AT", (long long)part->weights_at, out);
    print_integer("EXCLUSION_STARTS_AT", (long long)part->exclusion_starts_at, out);
    print_integer("EXCLUSION_ITEMS_AT", (long long)part->exclusion_items_at, out);
}

static void print_part(const hx_du_dp_layout *du_dp, int number, FILE *out) {
    static const char *const writers[] = {[HX_DU_DP_OF_TERMS] = "write_term_du_dp",
                                          [HX_DU_DP_OF_EXCEPTIONS] = "write_term_du_dp",
                                          [HX_DU_DP_OF_PAIRS] = "write_pair_du_dp",
                                          [HX_DU_DP_OF_PARTICLES] = "write_particle_du_dp"};
    const hx_du_dp_part *part = &du_dp->parts[number];
    const hx_force *force = &du_dp->layout->system->forces[part->force];
    const hx_derived_force *derived = &du_dp->derived[part->force];
    fprintf(out, "struct part_%d {\nusing Table = table_%d;\n", number, part->table);
    if (derived->formula)
        fprintf(out, "using Formula = formula_%d;\n", part->force);
    else if (part->kind == HX_DU_DP_OF_EXCEPTIONS)
        fprintf(out, "using Formula = exception_formula;\n");
    print_count("COUNT", part->count, out);
    print_count("WIDTH", part->width, out);
    print_count("FIRST_DERIVATIVE",
                derived->formula && part->for_globals ? derived->sides * derived->table->column_count : 0, out);
    print_flag("USES_BOX", part->uses_box, out);
    if (part->arity > 0) {
        print_count("ARITY", part->arity, out);
        print_integer("ROWS_AT", (long long)part->rows_at, out);
        print_integer("ATOMS_AT", (long long)part->atoms_at, out);
    } else {
        print_search(part, out);
    }
    if (part->kind == HX_DU_DP_OF_PAIRS)
        print_reach(force->pairs.method, force->pairs.cutoff, force->pairs.switch_distance, out);
    else if (part->kind == HX_DU_DP_OF_PARTICLES)
        print_nonbonded(&force->nonbonded, out);
    fprintf(out, "};\nHX_DU_DP_KERNEL(%d, %s)\n", number, writers[part->kind]);
}

void hx_du_dp_print(const hx_layout *layout, const void *argument, FILE *out) {
    const hx_du_dp_layout *du_dp = argument;
    hx_screening_print(layout->nonbonded, layout->precision, out);
    fprintf(out, "#include \"methods/du_dp.cu\"\n");
    for (int t = 0; t < du_dp->table_count; t++)
        print_table(&du_dp->tables[t], t, out);
    for (int f = 0; f < layout->system->force_count; f++)
        if (du_dp->derived[f].formula)
            print_formula(&layout->system->forces[f], &du_dp->derived[f], f, out);
    for (int p = 0; p < du_dp->part_count; p++)
        print_part(du_dp, p, out);
}
