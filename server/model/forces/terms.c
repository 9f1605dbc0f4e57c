/* Bonded forces: terms between atoms, and terms between centroids. */
#include "model/forces/extraction.h"
#include "model/links.h"
#include "model/openmm/reader.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static const hx_term_force *terms_of(const hx_force *force) {
    return force->kind == HX_FORCE_CENTROIDS ? &force->centroids.terms : &force->terms;
}

/* A CMAP's parameters only locate its map, so they can be neither set nor differentiated by. */
static bool is_cmap(const hx_force *force) {
    return strcmp(force->type, "CMAPTorsionForce") == 0;
}

static int describe_tables(hx_build *build, hx_system *system, int index, const char *name,
                           hx_parameter_table *settable[HX_MAX_FORCE_TABLES]) {
    (void)build;
    hx_force *force = &system->forces[index];
    hx_term_force *terms = (hx_term_force *)terms_of(force);
    terms->table = (hx_parameter_table){.name = name,
                                        .force = index,
                                        .row_count = terms->count,
                                        .column_count = terms->parameter_count,
                                        .columns = terms->parameter_names,
                                        .values = terms->parameters};
    settable[0] = &terms->table;
    return is_cmap(force) ? 0 : 1;
}

static const char *unmet_rule(const hx_force *force, int column, double value) {
    const bool is_periodicity = column == 0 && strcmp(force->type, "PeriodicTorsionForce") == 0;
    return is_periodicity && value != floor(value) ? "be a whole number" : NULL;
}

static hx_derived_force energy_formula(const hx_force *force) {
    const hx_term_force *terms = terms_of(force);
    return is_cmap(force) ? (hx_derived_force){0}
                          : (hx_derived_force){.formula = terms->formula, .table = &terms->table, .sides = 1};
}

static const double rounding = 1e-6;

/* When all atoms move by t along an axis, a node of a formula changes by its rate times t. The rate is NaN if the
 * change is of another form. */
static double rate_of(const hx_term_force *terms, const hx_node *node, const double *rates, hx_measure_kind axis) {
    const hx_node *nodes = terms->formula->source;
    const hx_node_id *operands = node->operands;
    if (node->op == HX_OP_MEASURE)
        return terms->measures[node->index].kind == axis;
    if (node->op == HX_OP_ADD) {
        const double sum = rates[operands[0]] + rates[operands[1]];
        return fabs(sum) <= rounding * fabs(rates[operands[0]]) ? 0 : sum;
    }
    for (int side = 0; node->op == HX_OP_MULTIPLY && side < 2; side++)
        if (nodes[operands[side]].op == HX_OP_CONSTANT)
            return nodes[operands[side]].value * rates[operands[1 - side]];
    for (int i = 0; i < hx_operations[node->op].operand_count; i++)
        if (rates[operands[i]] != 0)
            return NAN;
    return 0;
}

static bool is_tied_to_space(hx_build *build, const hx_force *force) {
    const hx_term_force *terms = terms_of(force);
    const hx_formula *formula = terms->formula;
    double *rates = HX_SCRATCH(build, formula->source_count, double);
    for (hx_measure_kind axis = HX_MEASURE_X; terms->count > 0 && axis <= HX_MEASURE_Z; axis++) {
        for (int32_t i = 0; i < formula->source_count; i++)
            rates[i] = rate_of(terms, &formula->source[i], rates, axis);
        if (rates[formula->source_count - 1] != 0)
            return true;
    }
    return false;
}

static int rank_of(const hx_force *force) {
    if (strcmp(force->type, "HarmonicBondForce") == 0)
        return HX_LINK_BOND;
    return strcmp(force->type, "CustomBondForce") == 0 ? HX_LINK_CUSTOM_BOND : HX_LINK_OTHER;
}

/* A term links each of its atoms to the next. */
static void add_links(hx_link_list *links, const hx_system *system, int index, int rank) {
    const hx_term_force *terms = &system->forces[index].terms;
    if (terms->periodic || rank_of(&system->forces[index]) != rank)
        return;
    for (int32_t term = 0; term < terms->count; term++) {
        const int32_t *atoms = terms->atoms + (size_t)term * terms->arity;
        const double rest_length = rank == HX_LINK_BOND ? terms->parameters[(size_t)term * terms->parameter_count] : 0;
        for (int slot = 1; slot < terms->arity; slot++)
            hx_link_list_add(links, (hx_link){{atoms[slot - 1], atoms[slot]},
                                              (float)rest_length,
                                              rank == HX_LINK_CUSTOM_BOND ? index : -1,
                                              term});
    }
}

static bool cut_terms(hx_extraction *from, int index, hx_force *force) {
    hx_term_force *terms = &force->terms;
    for (int m = 0; m < terms->measure_count; m++)
        if (terms->measures[m].kind > HX_MEASURE_DIHEDRAL)
            return false;
    const size_t stride = terms->arity * sizeof(int32_t);
    const hx_selection rows = hx_select_rows(from, terms->atoms, terms->count, terms->arity, stride);
    terms->count = rows.count;
    terms->atoms = hx_extract_rows(from, &rows, terms->atoms, stride);
    hx_renumber_atoms(from, terms->atoms, (size_t)rows.count * terms->arity);
    terms->parameters = hx_extract_rows(from, &rows, terms->parameters, terms->parameter_count * sizeof(double));
    terms->periodic = false;
    from->origins[index][0] = (struct hx_table_origin){&from->whole->forces[index].terms.table, rows.kept};
    return rows.count > 0;
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    (void)system;
    (void)on_gpu;
    const hx_term_force *terms = terms_of(force);
    if (terms->count == 0)
        return 0;
    loads[0] = (hx_force_load){HX_LOAD_TERMS, terms->count, MAX(1, terms->measure_count), terms->formula,
                               .varying_share = hx_varying_share(terms->formula, &terms->table, 1)};
    return 1;
}

static const hx_force_type types[] = {
    {"HarmonicBondForce", 2, hx_read_standard_terms},
    {"HarmonicAngleForce", 2, hx_read_standard_terms},
    {"PeriodicTorsionForce", 2, hx_read_standard_terms},
    {"RBTorsionForce", 2, hx_read_standard_terms},
    {"CMAPTorsionForce", 2, hx_read_cmap},
    {"CustomBondForce", 3, hx_read_custom_terms},
    {"CustomAngleForce", 3, hx_read_custom_terms},
    {"CustomTorsionForce", 3, hx_read_custom_terms},
    {"CustomExternalForce", 1, hx_read_external},
    {"CustomCompoundBondForce", 3, hx_read_compound},
    {0},
};

const hx_model_force_ops hx_model_terms_ops = {
    .types = types,
    .may_be_in_atm = true,
    .describe_tables = describe_tables,
    .unmet_rule = unmet_rule,
    .formula = energy_formula,
    .is_tied_to_space = is_tied_to_space,
    .add_links = add_links,
    .cut = cut_terms,
    .list_loads = list_loads,
};

static const hx_force_type centroid_types[] = {
    {"CustomCentroidBondForce", 3, hx_read_centroids},
    {0},
};

const hx_model_force_ops hx_model_centroids_ops = {
    .types = centroid_types,
    .may_be_in_atm = true,
    .describe_tables = describe_tables,
    .formula = energy_formula,
    .is_tied_to_space = is_tied_to_space,
    .list_loads = list_loads,
};
