#include "model/forces/gb_formulas.h"

#include "model/expression/program.h"
#include "model/expression/rewrite.h"

enum { MOST_PAIR_OUTPUTS = 2 + 2 * HX_GB_MOST_CARRIED_VALUES };

hx_node_id hx_gb_input_leaf(hx_graph *graph, int input, int side) {
    return hx_graph_leaf(graph, HX_OP_MEASURE, HX_GB_PAIR_MEASURES + 2 * input + side);
}

/* The input that a node of a pair's expression stands for, or -1. */
static int input_of(const hx_node *node) {
    const bool is_input = node->op == HX_OP_MEASURE && node->index >= HX_GB_PAIR_MEASURES;
    return is_input ? (node->index - HX_GB_PAIR_MEASURES) / 2 : -1;
}

static hx_node_id measure(hx_graph *graph, int index) {
    return hx_graph_leaf(graph, HX_OP_MEASURE, index);
}

static bool needs(const hx_graph *graph, hx_node_id root, hx_node_id node) {
    return hx_graph_count_uses(graph, &root, 1)[node] > 0;
}

/* ---- The distance. Engines have r^2 first, and 1 / r from it; r itself costs more. ---- */

/* The whole power of r that a node is, or 0. */
static int power_of_r(const hx_graph *graph, const hx_node *node) {
    if (node->op != HX_OP_POWER)
        return 0;
    const hx_node *base = hx_graph_node(graph, node->operands[0]), *exponent = hx_graph_node(graph, node->operands[1]);
    const bool is_whole = exponent->op == HX_OP_CONSTANT && fabs(exponent->value) <= HX_MAX_WHOLE_POWER &&
                          exponent->value == round(exponent->value);
    return base->op == HX_OP_MEASURE && base->index == HX_GB_R && is_whole ? (int)exponent->value : 0;
}

static hx_node_id use_r2(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten, const void *unused) {
    (void)rewritten, (void)unused;
    const int power = power_of_r(graph, hx_graph_node(graph, id));
    return power > 0 && power % 2 == 0 ? hx_graph_raise(graph, measure(graph, HX_GB_R2), 0.5 * power) : HX_KEEP_NODE;
}

/* -(d/dr) / r */
static hx_node_id force_over_r(hx_graph *graph, hx_node_id root) {
    const hx_node_id r = measure(graph, HX_GB_R), by_r = hx_graph_differentiate(graph, root, r);
    const hx_node_id through_r = hx_graph_divide(graph, by_r, r);
    const hx_node_id by_r2 = hx_graph_differentiate(graph, root, measure(graph, HX_GB_R2));
    return hx_graph_scale(graph, hx_graph_add(graph, through_r, hx_graph_scale(graph, by_r2, 2)), -1);
}

/* ---- Terms ---- */

enum { READS_FIRST = 1, READS_SECOND = 2, READS_BOTH = 3, READS_GLOBALS = 4 };

static const uint8_t *find_what_nodes_read(const hx_graph *graph) {
    uint8_t *reads = HX_SCRATCH(graph->build, graph->nodes.count, uint8_t);
    for (hx_node_id id = 0; id < graph->nodes.count; id++) {
        const hx_node *node = hx_graph_node(graph, id);
        if (node->op == HX_OP_MEASURE)
            reads[id] = input_of(node) < 0 ? READS_BOTH : READS_FIRST << (node->index - HX_GB_PAIR_MEASURES) % 2;
        else if (node->op == HX_OP_GLOBAL)
            reads[id] = READS_GLOBALS;
        for (int k = 0; k < hx_operations[node->op].operand_count; k++)
            reads[id] |= reads[node->operands[k]];
    }
    return reads;
}

/* The largest parts of the roots that need no pair. A constant factor stays with the pair, where it costs nothing. */
static hx_node_id *find_terms(const hx_graph *graph, const uint8_t *reads, const hx_node_id *roots, int root_count,
                              int *count) {
    hx_node_id *found = HX_SCRATCH(graph->build, graph->nodes.count, hx_node_id);
    bool *reached = HX_SCRATCH(graph->build, graph->nodes.count, bool);
    for (int i = 0; i < root_count; i++)
        reached[roots[i]] = true;
    for (hx_node_id id = graph->nodes.count - 1; id >= 0; id--) {
        const hx_node *node = hx_graph_node(graph, id);
        if (!reached[id] || reads[id] == 0)
            continue;
        const bool is_multiple =
            node->op == HX_OP_MULTIPLY && hx_graph_node(graph, node->operands[0])->op == HX_OP_CONSTANT;
        const bool is_term = (reads[id] & READS_BOTH) != READS_BOTH && !is_multiple;
        if (is_term)
            found[(*count)++] = id;
        for (int k = 0; !is_term && k < hx_operations[node->op].operand_count; k++)
            reached[node->operands[k]] = true;
    }
    return found;
}

static hx_node_id write_out_input(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten, const void *inputs) {
    (void)rewritten;
    const int input = input_of(hx_graph_node(graph, id));
    return input < 0 ? HX_KEEP_NODE : ((const hx_node_id *)inputs)[input];
}

static hx_node_id use_terms(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten, const void *leaves) {
    (void)rewritten;
    const int power = power_of_r(graph, hx_graph_node(graph, id));
    return power < 0 ? hx_graph_raise(graph, measure(graph, HX_GB_INVERSE_R), -power)
                     : ((const hx_node_id *)leaves)[id];
}

/* Moves the terms out of the roots and into `terms`, as expressions of one atom. Returns how many there are. */
static int take_out_terms(hx_graph *graph, const hx_node_id *inputs, hx_node_id *roots, int root_count,
                          hx_node_id terms[HX_GB_MOST_TERMS]) {
    const int32_t node_count = graph->nodes.count;
    const uint8_t *reads = find_what_nodes_read(graph);
    int found_count = 0, term_count = 0;
    const hx_node_id *found = find_terms(graph, reads, roots, root_count, &found_count);
    hx_node_id *of_atom = HX_SCRATCH(graph->build, found_count, hx_node_id);
    for (int i = 0; i < found_count; i++)
        of_atom[i] = found[i];
    hx_graph_rewrite(graph, of_atom, found_count, write_out_input, inputs);

    hx_node_id *leaves = HX_SCRATCH(graph->build, node_count, hx_node_id);
    for (hx_node_id id = 0; id < node_count; id++)
        leaves[id] = HX_KEEP_NODE;
    for (int i = 0; i < found_count; i++) {
        int term = 0;
        while (term < term_count && terms[term] != of_atom[i])
            term++;
        if (term == HX_GB_MOST_TERMS)
            hx_build_fail(graph->build, HX_LIMIT_EXCEEDED,
                          "an expression for a pair is past the limit of %d parts that depend on one particle alone",
                          HX_GB_MOST_TERMS);
        terms[term] = of_atom[i];
        term_count += term == term_count;
        leaves[found[i]] = hx_graph_leaf(graph, HX_OP_PARAMETER, 2 * term + !!(reads[found[i]] & READS_SECOND));
    }
    hx_graph_rewrite(graph, roots, root_count, use_terms, leaves);
    return term_count;
}

/* ---- Passes ---- */

typedef struct {
    hx_node_id of_atom[1 + HX_GB_FIRST_TERM + HX_GB_MOST_TERMS];
    int output_count;
    hx_node_id of_pairs[2 * MOST_PAIR_OUTPUTS]; /* of any pair, and then of a far one */
} pass_outputs;

static pass_outputs no_outputs(hx_graph *graph, int output_count) {
    pass_outputs outputs = {.output_count = output_count};
    for (int i = 0; i <= HX_GB_FIRST_TERM; i++)
        outputs.of_atom[i] = hx_graph_constant(graph, 0);
    return outputs;
}

static hx_gb_pass compile_pass(hx_graph *graph, const hx_node_id *inputs, pass_outputs *outputs,
                               const hx_system *system) {
    const int count = outputs->output_count;
    const hx_node_id *near = outputs->of_pairs, *far = near + count, included = measure(graph, HX_GB_INCLUDED);
    hx_gb_pass pass = {.has_pairs = near[0] != hx_graph_constant(graph, 0),
                       .has_exclusions = needs(graph, near[0], included)};
    pass.term_count =
        take_out_terms(graph, inputs, outputs->of_pairs, 2 * count, outputs->of_atom + 1 + HX_GB_FIRST_TERM);
    pass.of_atom = hx_formula_compile_values(graph, outputs->of_atom, 1 + HX_GB_FIRST_TERM + pass.term_count, system);
    pass.of_pair = hx_formula_compile_values(graph, near, count, system);
    pass.of_far_pair = far[0] == near[0] ? pass.of_pair : hx_formula_compile_values(graph, far, count, system);
    return pass;
}

static hx_range *find_input_ranges(const hx_gb_expressions *expressions, const hx_custom_gb_force *force,
                                   int32_t atom_count) {
    const int count = HX_GB_PAIR_MEASURES + 2 * expressions->input_count;
    hx_range *ranges = HX_SCRATCH(expressions->graph->build, count, hx_range);
    for (int m = 0; m < count; m++)
        ranges[m] = (hx_range){-INFINITY, INFINITY};
    for (int p = 0; p < force->parameter_count; p++) {
        hx_range range = {INFINITY, -INFINITY};
        for (int32_t atom = 0; atom < atom_count; atom++) {
            const double value = force->parameters[(size_t)atom * force->parameter_count + p];
            range = (hx_range){fmin(range.low, value), fmax(range.high, value)};
        }
        ranges[HX_GB_PAIR_MEASURES + 2 * p] = ranges[HX_GB_PAIR_MEASURES + 2 * p + 1] = range;
    }
    return ranges;
}

/* Screening has cases for spheres that overlap, and in GBn a neck between near ones. This finds the distance from which
 * the atoms' parameters leave one case, and returns the expression for it. */
static hx_node_id far_screening(const hx_gb_expressions *expressions, const hx_custom_gb_force *force,
                                int32_t atom_count, double *distance) {
    enum { HALVINGS = 8 };
    static const double usual_cutoff = 2;
    hx_graph *graph = expressions->graph;
    hx_range *ranges = find_input_ranges(expressions, force, atom_count);
    double too_near = 0, far = force->method == HX_NO_CUTOFF ? usual_cutoff : fmin(force->cutoff, usual_cutoff);
    ranges[HX_GB_R].low = far;
    const int settled = hx_graph_count_settled_choices(graph, expressions->screening, ranges);
    if (settled == 0)
        return expressions->screening;
    for (int i = 0; i < HALVINGS; i++) {
        const double middle = ranges[HX_GB_R].low = (too_near + far) / 2;
        *(hx_graph_count_settled_choices(graph, expressions->screening, ranges) == settled ? &far : &too_near) = middle;
    }
    *distance = ranges[HX_GB_R].low = far;
    return hx_graph_settle_choices(graph, expressions->screening, ranges);
}

static bool depends_on_positions(hx_graph *graph, hx_node_id of_atom) {
    const int32_t *uses = hx_graph_count_uses(graph, &of_atom, 1);
    for (hx_node_id id = 0; id <= of_atom; id++)
        if (uses[id] && hx_graph_node(graph, id)->op == HX_OP_MEASURE)
            return true;
    return false;
}

/* Lists the inputs through which a pair's energy exerts forces. */
static int find_carried_values(const hx_gb_expressions *expressions, int first_value,
                               int carried[HX_GB_MOST_CARRIED_VALUES]) {
    hx_graph *graph = expressions->graph;
    int count = 0;
    for (int input = first_value; input < expressions->input_count; input++) {
        const bool is_read = needs(graph, expressions->pair_energy, hx_gb_input_leaf(graph, input, 0)) ||
                             needs(graph, expressions->pair_energy, hx_gb_input_leaf(graph, input, 1));
        if (!is_read || !depends_on_positions(graph, expressions->inputs[input]))
            continue;
        if (count == HX_GB_MOST_CARRIED_VALUES)
            hx_build_fail(
                graph->build, HX_LIMIT_EXCEEDED,
                "the energy terms for pairs are past the limit of %d computed values that depend on positions",
                HX_GB_MOST_CARRIED_VALUES);
        carried[count++] = input;
    }
    return count;
}

static hx_gb_pass compile_energy(const hx_gb_expressions *expressions, const int *carried, int carried_count,
                                 const hx_system *system) {
    hx_graph *graph = expressions->graph;
    pass_outputs outputs = no_outputs(graph, 2 + 2 * carried_count);
    hx_node_id *of_pair = outputs.of_pairs;
    outputs.of_atom[0] = expressions->atom_energy;
    of_pair[0] = expressions->pair_energy;
    hx_graph_rewrite(graph, of_pair, 1, use_r2, NULL);
    of_pair[1] = force_over_r(graph, of_pair[0]);
    for (int k = 0; k < 2 * carried_count; k++)
        of_pair[2 + k] = hx_graph_differentiate(graph, of_pair[0], hx_gb_input_leaf(graph, carried[k / 2], k % 2));
    for (int i = 0; i < outputs.output_count; i++)
        of_pair[outputs.output_count + i] = of_pair[i];
    return compile_pass(graph, expressions->inputs, &outputs, system);
}

/* The energy's derivative by an atom's sum is one more input of the pairs. */
static hx_gb_pass compile_chain(const hx_gb_expressions *expressions, const int *carried, int carried_count,
                                const hx_node_id screening[2], const hx_system *system) {
    hx_graph *graph = expressions->graph;
    hx_node_id to_first_order = expressions->atom_energy;
    for (int k = 0; k < carried_count; k++) {
        const hx_node_id du_dvalue = measure(graph, HX_GB_DU_DVALUES + k);
        to_first_order =
            hx_graph_add(graph, to_first_order, hx_graph_multiply(graph, du_dvalue, expressions->inputs[carried[k]]));
    }
    pass_outputs outputs = no_outputs(graph, 1);
    for (int axis = 0; axis < 3; axis++)
        outputs.of_atom[1 + axis] = hx_graph_scale(
            graph, hx_graph_differentiate(graph, to_first_order, measure(graph, HX_GB_POSITION + axis)), -1);

    const int last = expressions->input_count;
    hx_node_id *inputs = HX_SCRATCH(graph->build, last + 1, hx_node_id);
    for (int input = 0; input < last; input++)
        inputs[input] = expressions->inputs[input];
    inputs[last] = hx_graph_differentiate(graph, to_first_order, measure(graph, HX_GB_SUM));
    for (int is_far = 0; is_far < 2; is_far++) {
        const hx_node_id for_each_unit = force_over_r(graph, screening[is_far]);
        outputs.of_pairs[is_far] = hx_graph_multiply(graph, hx_gb_input_leaf(graph, last, 0), for_each_unit);
    }
    return compile_pass(graph, inputs, &outputs, system);
}

const hx_gb_formulas *hx_gb_compile(const hx_gb_expressions *expressions, const hx_custom_gb_force *force,
                                    const hx_system *system) {
    hx_graph *graph = expressions->graph;
    hx_gb_formulas *formulas = HX_KEEP(graph->build, 1, hx_gb_formulas);
    int carried[HX_GB_MOST_CARRIED_VALUES];
    formulas->carried_count = find_carried_values(expressions, force->parameter_count, carried);
    hx_node_id screening[] = {expressions->screening,
                              far_screening(expressions, force, system->atom_count, &formulas->far_distance)};
    hx_graph_rewrite(graph, screening, 2, use_r2, NULL);

    pass_outputs sums = no_outputs(graph, 1);
    sums.of_pairs[0] = screening[0];
    sums.of_pairs[1] = screening[1];
    formulas->passes[HX_GB_SCREENING] = compile_pass(graph, expressions->inputs, &sums, system);
    formulas->passes[HX_GB_ENERGY] = compile_energy(expressions, carried, formulas->carried_count, system);
    formulas->passes[HX_GB_CHAIN] = compile_chain(expressions, carried, formulas->carried_count, screening, system);
    return formulas;
}

/* ---- What the energy reads. All but the distance passes through the atoms' formulas of the first two passes. ---- */

bool hx_gb_reads_global(const hx_gb_formulas *formulas, int global) {
    return hx_formula_reads_global(formulas->passes[HX_GB_SCREENING].of_atom, global) ||
           hx_formula_reads_global(formulas->passes[HX_GB_ENERGY].of_atom, global);
}

bool hx_gb_reads_globals(const hx_gb_formulas *formulas) {
    return formulas->passes[HX_GB_SCREENING].of_atom->globals.count > 0 ||
           formulas->passes[HX_GB_ENERGY].of_atom->globals.count > 0;
}

bool hx_gb_reads_positions(const hx_gb_formulas *formulas) {
    const hx_loads *measures = &formulas->passes[HX_GB_ENERGY].of_atom->measures;
    for (int32_t i = 0; i < measures->count; i++)
        if (measures->indices[i] != HX_GB_SUM)
            return true;
    return false;
}
