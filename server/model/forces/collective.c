/* Reads CustomCVForce. It links no atoms: its variables take positions as they are. */
#include "model/forces/collective.h"

#include "model/expression/program.h"
#include "model/forces/extraction.h"
#include "model/forces/structure.h"
#include "model/openmm/reader.h"

#include <string.h>
#include <sys/param.h>

/* ---- Reading ---- */

static bool can_be_variable(const char *name) {
    static const hx_force_kind kinds[] = {HX_FORCE_TERMS, HX_FORCE_CENTROIDS, HX_FORCE_STRUCTURE};
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
        for (const hx_force_type *type = hx_force_kinds[kinds[k]]->types; type->name; type++)
            if (strcmp(type->name, name) == 0)
                return true;
    return false;
}

/* A force that is refused is left with no energy. */
static void read_inner_force(hx_reader *reader, const hx_element *element, hx_force *force) {
    static const hx_force_type listed_pairs = {"CustomNonbondedForce", 3, hx_read_listed_pairs};
    const char *type = hx_xml_text(reader->build, element, "type");
    if (strcmp(type, listed_pairs.name) == 0)
        hx_read_force_as(reader, element, &listed_pairs, HX_FORCE_TERMS, force);
    else if (can_be_variable(type))
        hx_read_force(reader, element, force);
    else
        hx_reader_refuse(reader, hx_scratch_format(reader->build, "%.80s as a collective variable", type));
}

static void read_variable(hx_reader *reader, const hx_element *element, hx_collective_force *collective) {
    hx_build *build = reader->build;
    const char *name = hx_xml_text(build, element, "name");
    for (int earlier = 0; earlier < collective->variable_count; earlier++)
        if (strcmp(collective->variables[earlier].name, name) == 0)
            hx_xml_fail(build, element, HX_BAD_INPUT, "two collective variables are named %.80s", name);
    hx_variable *variable = &collective->variables[collective->variable_count++];
    variable->name = hx_keep_text(build, name);
    read_inner_force(reader, hx_xml_child(build, element, "Force"), &variable->force);
    hx_term_force *terms = (hx_term_force *)hx_variable_terms(&variable->force);
    if (!terms)
        return;
    terms->table = (hx_parameter_table){
        .force = -1, .row_count = terms->count, .column_count = terms->parameter_count, .values = terms->parameters};
    variable->varies = terms->formula->globals.count > 0;
}

static void compile_energy(hx_reader *reader, const hx_element *element, hx_collective_force *collective) {
    hx_scope *scope = hx_reader_scope(reader, element);
    hx_measure_leaf leaves[HX_MAX_VARIABLES] = {{0, true}};
    for (int v = 0; v < collective->variable_count; v++) {
        leaves[v] = (hx_measure_leaf){v, true};
        hx_scope_define(scope, collective->variables[v].name, hx_graph_leaf(scope->graph, HX_OP_MEASURE, v));
    }
    const hx_node_id energy = hx_reader_expression(reader, scope, element, "energy");
    const hx_formula *formula =
        hx_formula_compile(scope->graph, energy, leaves, MAX(1, collective->variable_count), reader->system);
    hx_reader_count_formula(reader, formula);
    for (int32_t i = 0; i < formula->measures.count; i++)
        collective->variables[formula->measures.indices[i]].is_read = true;
    collective->formula = formula;
}

static void read_collective(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_build *build = reader->build;
    const hx_element *list = hx_xml_child(build, element, "CollectiveVariables");
    if (list->child_count > HX_MAX_VARIABLES)
        hx_xml_fail(build, list, HX_LIMIT_EXCEEDED, "%d collective variables are past the limit of %d",
                    list->child_count, HX_MAX_VARIABLES);
    hx_collective_force *collective = HX_KEEP(build, 1, hx_collective_force);
    collective->variables = HX_KEEP(build, list->child_count, hx_variable);
    for (const hx_element *item = list->children; item; item = item->next)
        read_variable(reader, item, collective);
    compile_energy(reader, element, collective);
    force->collective = collective;
}

/* ---- What follows from the variables that the energy reads ---- */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_READ_VARIABLES(variable, of)                                                                               \
    for (const hx_variable *variable = (of)->variables; variable < (of)->variables + (of)->variable_count; variable++) \
        if (variable->is_read)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool terms_read_global(const hx_force *force, int global) {
    const hx_term_force *terms = hx_variable_terms(force);
    return terms && terms->count > 0 && hx_formula_reads_global(terms->formula, global);
}

bool hx_variable_reads_global(const hx_force *force, int global) {
    if (force->kind != HX_FORCE_COLLECTIVE)
        return terms_read_global(force, global);
    FOR_READ_VARIABLES(variable, force->collective) {
        if (terms_read_global(&variable->force, global))
            return true;
    }
    return hx_formula_reads_global(force->collective->formula, global);
}

static bool is_tied_to_space(hx_build *build, const hx_force *force) {
    FOR_READ_VARIABLES(variable, force->collective) {
        const hx_model_force_ops *ops = hx_model_ops_of(&variable->force);
        if (ops->is_tied_to_space && ops->is_tied_to_space(build, &variable->force))
            return true;
    }
    return false;
}

/* A formula need not be linear, so a subsystem keeps the force only if it has every term that the energy reads. */
static bool cut_collective(hx_extraction *from, int index, hx_force *force) {
    hx_collective_force *part = hx_keep_copy(from->build, force->collective, 1, sizeof *part);
    part->variables = hx_keep_copy(from->build, part->variables, part->variable_count, sizeof(hx_variable));
    force->collective = part;
    for (hx_variable *variable = part->variables; variable < part->variables + part->variable_count; variable++) {
        hx_force *inner = &variable->force;
        if (!variable->is_read) {
            *inner = (hx_force){.kind = HX_FORCE_NO_ENERGY};
            continue;
        }
        if (inner->kind != HX_FORCE_TERMS)
            return false;
        const int32_t count = inner->terms.count;
        if (!hx_model_ops_of(inner)->cut(from, index, inner) || inner->terms.count < count)
            return false;
    }
    return true;
}

static double formula_work(const hx_formula *formula) {
    enum { OPERATIONS_IN_A_BOND = 10 };
    return (double)formula->instruction_count / OPERATIONS_IN_A_BOND;
}

static double plain_work(const hx_force *force) {
    const hx_term_force *terms = hx_variable_terms(force);
    if (!terms)
        return force->structure->count;
    const hx_lists *groups = force->kind == HX_FORCE_CENTROIDS ? &force->centroids.groups : NULL;
    return terms->count * (terms->measure_count + formula_work(terms->formula)) +
           (groups ? groups->starts[groups->count] : 0);
}

double hx_variable_work(const hx_force *force) {
    if (force->kind != HX_FORCE_COLLECTIVE)
        return plain_work(force);
    double work = 1 + formula_work(force->collective->formula);
    FOR_READ_VARIABLES(variable, force->collective) {
        work += plain_work(&variable->force);
    }
    return work;
}

/* Each variable is evaluated twice: for its value, and then for its forces. The CPU engine sums those in an array
 * over all atoms. */
static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    static const double array_weight = 0.05; /* of an atom in that array, beside a bond */
    int read_count = 0;
    const double work = hx_variable_work(force);
    double count = 0, varying_work = 1 + formula_work(force->collective->formula);
    FOR_READ_VARIABLES(variable, force->collective) {
        const hx_term_force *terms = hx_variable_terms(&variable->force);
        count += terms ? terms->count : variable->force.structure->count;
        read_count++;
        varying_work += variable->varies ? plain_work(&variable->force) : 0;
    }
    count = fmax(count, 1);
    loads[0] = (hx_force_load){HX_LOAD_TERMS, count, 2 * (on_gpu ? HX_ONE_BLOCK_WEIGHT : 1) * work / count,
                               .varying_share = varying_work / work / 2};
    loads[1] = (hx_force_load){HX_LOAD_ATOMS, system->atom_count, .weight = array_weight * read_count};
    return on_gpu ? 1 : 2;
}

static const hx_force_type types[] = {
    {"CustomCVForce", 0, read_collective},
    {0},
};

const hx_model_force_ops hx_model_collective_ops = {
    .types = types,
    .lacks_derivative_by = hx_variable_reads_global,
    .is_tied_to_space = is_tied_to_space,
    .cut = cut_collective,
    .list_loads = list_loads,
};
