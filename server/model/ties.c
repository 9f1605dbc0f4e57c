#include "model/ties.h"

#include "model/expression/program.h"
#include "model/forces/velocity_force.h"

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

static bool depends_on_place(hx_build *build, const hx_term_force *terms) {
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

static bool follows_its_parents(const hx_virtual_site *site) {
    double total = 0;
    for (int i = 0; i < site->parent_count; i++)
        total += site->weights[i];
    return site->kind == HX_SITE_OUT_OF_PLANE || fabs(total - 1) < 1e-4;
}

static const char *find_tie(hx_build *build, const hx_system *system) {
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        if ((force->kind == HX_FORCE_TERMS && depends_on_place(build, &force->terms)) ||
            (force->kind == HX_FORCE_CENTROIDS && depends_on_place(build, &force->centroids.terms)))
            return hx_scratch_format(build, "a %s", force->type);
    if (system->velocity_force && system->velocity_force->body.formula)
        return "a velocity force on each particle";
    const hx_virtual_site *site = system->sites, *end = site + system->site_count;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        const bool is_site = site < end && site->atom == atom;
        if (is_site && !follows_its_parents(site++))
            return hx_scratch_format(build, "virtual site %d, whose weights do not add up to 1,", atom);
        if (!is_site && system->masses[atom] == 0)
            return hx_scratch_format(build, "the massless atom %d", atom);
    }
    return NULL;
}

const char *hx_find_tie_to_space(hx_build *build, const hx_system *system) {
    const char *tie = find_tie(build, system);
    return tie ? hx_keep_text(build, tie) : NULL;
}
