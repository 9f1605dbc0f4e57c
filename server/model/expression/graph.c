/* The graph's constructors. A product keeps its constant factor outermost and first, where it meets the others. */
#include "model/expression/graph.h"

#include <stdbool.h>

enum { MAX_NODES = 100000, NO_NODE = -1 };

hx_node_id hx_graph_intern(hx_graph *graph, hx_node node) {
    if (graph->nodes.count >= MAX_NODES)
        hx_build_fail(graph->build, HX_LIMIT_EXCEEDED,
                      "with its derivatives, the expression is past the limit of %d operations", MAX_NODES);
    return hx_keys_add(graph->build, &graph->nodes, &node, sizeof node);
}

hx_node_id hx_graph_constant(hx_graph *graph, double value) {
    return hx_graph_intern(graph, (hx_node){.op = HX_OP_CONSTANT, .value = value == 0 ? 0 : value});
}

hx_node_id hx_graph_leaf(hx_graph *graph, hx_op op, int32_t index) {
    return hx_graph_intern(graph, (hx_node){.op = op, .index = index});
}

static bool is_constant(const hx_graph *graph, hx_node_id id) {
    return hx_graph_node(graph, id)->op == HX_OP_CONSTANT;
}

static double value_of(const hx_graph *graph, hx_node_id id) {
    return hx_graph_node(graph, id)->value;
}

static hx_node_id commutative(hx_graph *graph, hx_op op, hx_node_id a, hx_node_id b) {
    return hx_graph_intern(graph, (hx_node){.op = op, .operands = {a < b ? a : b, a < b ? b : a}});
}

/* A node, taken apart into a number and the rest. */
typedef struct {
    double number;
    hx_node_id rest;
} parts;

/* number * rest; a constant has no rest. */
static parts as_multiple(const hx_graph *graph, hx_node_id id) {
    const hx_node *node = hx_graph_node(graph, id);
    if (node->op == HX_OP_CONSTANT)
        return (parts){node->value, NO_NODE};
    if (node->op == HX_OP_MULTIPLY && is_constant(graph, node->operands[0]))
        return (parts){value_of(graph, node->operands[0]), node->operands[1]};
    return (parts){1, id};
}

/* rest ^ number */
static parts as_power(const hx_graph *graph, hx_node_id id) {
    const hx_node *node = hx_graph_node(graph, id);
    if (node->op == HX_OP_POWER && is_constant(graph, node->operands[1]))
        return (parts){value_of(graph, node->operands[1]), node->operands[0]};
    return (parts){1, id};
}

static hx_node_id multiple(hx_graph *graph, double factor, hx_node_id rest) {
    if (rest == NO_NODE || factor == 0)
        return hx_graph_constant(graph, factor);
    if (factor == 1)
        return rest;
    const hx_node_id constant = hx_graph_constant(graph, factor);
    return hx_graph_intern(graph, (hx_node){.op = HX_OP_MULTIPLY, .operands = {constant, rest}});
}

static double product(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

hx_node_id hx_graph_scale(hx_graph *graph, hx_node_id a, double factor) {
    const parts term = as_multiple(graph, a);
    return multiple(graph, product(factor, term.number), term.rest);
}

hx_node_id hx_graph_add(hx_graph *graph, hx_node_id a, hx_node_id b) {
    const parts first = as_multiple(graph, a), second = as_multiple(graph, b);
    if (first.rest == second.rest)
        return multiple(graph, first.number + second.number, first.rest);
    if (first.number == 0 || second.number == 0)
        return first.number == 0 ? b : a;
    if (first.rest != NO_NODE && second.rest != NO_NODE && first.number == second.number)
        return multiple(graph, first.number, commutative(graph, HX_OP_ADD, first.rest, second.rest));
    return commutative(graph, HX_OP_ADD, a, b);
}

hx_node_id hx_graph_shift(hx_graph *graph, hx_node_id a, double amount) {
    return hx_graph_add(graph, a, hx_graph_constant(graph, amount));
}

hx_node_id hx_graph_subtract(hx_graph *graph, hx_node_id a, hx_node_id b) {
    return hx_graph_add(graph, a, hx_graph_scale(graph, b, -1));
}

hx_node_id hx_graph_multiply(hx_graph *graph, hx_node_id a, hx_node_id b) {
    const parts first = as_multiple(graph, a), second = as_multiple(graph, b);
    const double factor = product(first.number, second.number);
    if (first.rest == NO_NODE || second.rest == NO_NODE)
        return multiple(graph, factor, first.rest == NO_NODE ? second.rest : first.rest);
    const parts left = as_power(graph, first.rest), right = as_power(graph, second.rest);
    if (left.rest == right.rest)
        return hx_graph_scale(graph, hx_graph_raise(graph, left.rest, left.number + right.number), factor);
    return multiple(graph, factor, commutative(graph, HX_OP_MULTIPLY, first.rest, second.rest));
}

hx_node_id hx_graph_divide(hx_graph *graph, hx_node_id a, hx_node_id b) {
    if (is_constant(graph, a) && is_constant(graph, b))
        return hx_graph_constant(graph, value_of(graph, a) / value_of(graph, b));
    return hx_graph_multiply(graph, a, hx_graph_raise(graph, b, -1));
}

/* Undoes rounding in exponents such as 1/6 - 1. */
static double nearest_twelfth(double exponent) {
    const double snapped = round(12 * exponent) / 12;
    return fabs(snapped - exponent) <= 8 * DBL_EPSILON * fabs(exponent) ? snapped : exponent;
}

/* Taking a factor out of a power must not carry what is left beyond the range of a float. */
static bool is_moderate(double factor) {
    return fabs(factor) >= 0x1p-16 && fabs(factor) <= 0x1p16;
}

hx_node_id hx_graph_raise(hx_graph *graph, hx_node_id base, double exponent) {
    if (is_constant(graph, base))
        return hx_graph_constant(graph, pow(value_of(graph, base), exponent));
    double factor = 1;
    for (exponent = nearest_twelfth(exponent); exponent == round(exponent) && fabs(exponent) <= HX_MAX_WHOLE_POWER;) {
        const parts term = as_multiple(graph, base), power = as_power(graph, base);
        if (term.rest != base && is_moderate(factor * pow(term.number, exponent))) {
            factor *= pow(term.number, exponent);
            base = term.rest;
        } else if (power.rest != base) {
            exponent = nearest_twelfth(exponent * power.number);
            base = power.rest;
        } else {
            break;
        }
    }
    if (exponent == 0)
        return hx_graph_constant(graph, factor);
    if (exponent == 1)
        return hx_graph_scale(graph, base, factor);
    const hx_node power = {.op = HX_OP_POWER, .operands = {base, hx_graph_constant(graph, exponent)}};
    return multiple(graph, factor, hx_graph_intern(graph, power));
}

hx_node_id hx_graph_select(hx_graph *graph, hx_node_id condition, hx_node_id chosen, hx_node_id otherwise) {
    const hx_node *test = hx_graph_node(graph, condition);
    if (test->op == HX_OP_CONSTANT || chosen == otherwise)
        return test->value != 0 ? chosen : otherwise;
    if (test->op == HX_OP_DELTA)
        return hx_graph_intern(graph,
                               (hx_node){.op = HX_OP_SELECT, .operands = {test->operands[0], otherwise, chosen}});
    return hx_graph_intern(graph, (hx_node){.op = HX_OP_SELECT, .operands = {condition, chosen, otherwise}});
}

static hx_node_id fold(hx_graph *graph, hx_op op, double a, double b) {
    return hx_graph_constant(graph, hx_op_apply(op, a, b, 0, 0, NULL));
}

hx_node_id hx_graph_unary(hx_graph *graph, hx_op op, hx_node_id a) {
    if (is_constant(graph, a))
        return fold(graph, op, value_of(graph, a), 0);
    return hx_graph_intern(graph, (hx_node){.op = op, .operands = {a}});
}

hx_node_id hx_graph_binary(hx_graph *graph, hx_op op, hx_node_id a, hx_node_id b) {
    if (op == HX_OP_POWER && is_constant(graph, b))
        return hx_graph_raise(graph, a, value_of(graph, b));
    if (is_constant(graph, a) && is_constant(graph, b))
        return fold(graph, op, value_of(graph, a), value_of(graph, b));
    return hx_graph_intern(graph, (hx_node){.op = op, .operands = {a, b}});
}

int32_t *hx_graph_count_uses(const hx_graph *graph, const hx_node_id *roots, int root_count) {
    int32_t *uses = HX_SCRATCH(graph->build, graph->nodes.count, int32_t);
    for (int i = 0; i < root_count; i++)
        uses[roots[i]]++;
    for (hx_node_id id = graph->nodes.count - 1; id >= 0; id--) {
        const hx_node *node = hx_graph_node(graph, id);
        for (int i = 0; uses[id] && i < hx_operations[node->op].operand_count; i++)
            uses[node->operands[i]]++;
    }
    return uses;
}

static double input_or_unknown(const double *inputs, int32_t index) {
    return inputs ? inputs[index] : NAN;
}

static double deduce_node(const hx_node *node, const hx_formula_inputs *inputs, const double *values) {
    const hx_node_id *operands = node->operands;
    switch (node->op) {
    case HX_OP_CONSTANT:
        return node->value;
    case HX_OP_MEASURE:
        return input_or_unknown(inputs->measures, node->index);
    case HX_OP_PARAMETER:
        return input_or_unknown(inputs->parameters, node->index);
    case HX_OP_GLOBAL:
        return input_or_unknown(inputs->globals, node->index);
    case HX_OP_NAME:
    case HX_OP_LOOKUP:
        return NAN;
    case HX_OP_MULTIPLY:
        return product(values[operands[0]], values[operands[1]]);
    case HX_OP_SELECT:
        if (isnan(values[operands[0]]))
            return values[operands[1]] == values[operands[2]] ? values[operands[1]] : NAN;
        break;
    default:
        for (int i = 0; i < hx_operations[node->op].operand_count; i++)
            if (isnan(values[operands[i]]))
                return NAN;
    }
    return hx_op_apply(node->op, values[operands[0]], values[operands[1]], values[operands[2]], 0, NULL);
}

void hx_graph_deduce(const hx_graph *graph, const int32_t *uses, hx_node_id last, const hx_formula_inputs *inputs,
                     double *values) {
    for (hx_node_id id = 0; id <= last; id++)
        if (uses[id])
            values[id] = deduce_node(hx_graph_node(graph, id), inputs, values);
}
