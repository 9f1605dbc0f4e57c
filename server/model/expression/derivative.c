/* Symbolic derivatives, carried forward from the leaf. The derivative of a choice is then a choice of derivatives, so
 * NaN in the branch not taken stays there; the reverse order would multiply it by zero instead. */
#include "model/expression/graph.h"

static hx_node_id one_plus_square(hx_graph *graph, hx_node_id a, double sign) {
    return hx_graph_shift(graph, hx_graph_scale(graph, hx_graph_raise(graph, a, 2), sign), 1);
}

static hx_node_id gaussian(hx_graph *graph, hx_node_id a) {
    return hx_graph_unary(graph, HX_OP_EXP, hx_graph_scale(graph, hx_graph_raise(graph, a, 2), -1));
}

/* f'(a), where the node `self` is f(a). */
static hx_node_id unary_derivative(hx_graph *graph, hx_op op, hx_node_id self, hx_node_id a) {
    switch (op) {
    case HX_OP_EXP:
        return self;
    case HX_OP_LOG:
        return hx_graph_raise(graph, a, -1);
    case HX_OP_SIN:
        return hx_graph_unary(graph, HX_OP_COS, a);
    case HX_OP_COS:
        return hx_graph_scale(graph, hx_graph_unary(graph, HX_OP_SIN, a), -1);
    case HX_OP_TAN:
        return one_plus_square(graph, self, 1);
    case HX_OP_ASIN:
    case HX_OP_ACOS:
        return hx_graph_scale(graph, hx_graph_raise(graph, one_plus_square(graph, a, -1), -0.5),
                              op == HX_OP_ASIN ? 1 : -1);
    case HX_OP_ATAN:
        return hx_graph_raise(graph, one_plus_square(graph, a, 1), -1);
    case HX_OP_SINH:
        return hx_graph_unary(graph, HX_OP_COSH, a);
    case HX_OP_COSH:
        return hx_graph_unary(graph, HX_OP_SINH, a);
    case HX_OP_TANH:
        return one_plus_square(graph, self, -1);
    case HX_OP_ERF:
    case HX_OP_ERFC:
        return hx_graph_scale(graph, gaussian(graph, a), op == HX_OP_ERF ? M_2_SQRTPI : -M_2_SQRTPI);
    default: /* flat between its steps */
        return hx_graph_constant(graph, 0);
    }
}

/* a * b + c * d. Named steps fix the order in which nodes are made, and so the printed code, under any compiler. */
static hx_node_id two_products(hx_graph *graph, hx_node_id a, hx_node_id b, hx_node_id c, hx_node_id d) {
    const hx_node_id first = hx_graph_multiply(graph, a, b);
    return hx_graph_add(graph, first, hx_graph_multiply(graph, c, d));
}

/* Where the exponent is not a constant, the derivative reuses the power itself, which saves a second call of pow. At a
 * base of zero it is then 1 for an exponent of 1, and else 0. */
static hx_node_id power_derivative(hx_graph *graph, hx_node_id self, hx_node_id d_base, hx_node_id d_exponent) {
    const hx_node_id base = hx_graph_node(graph, self)->operands[0];
    const hx_node_id exponent = hx_graph_node(graph, self)->operands[1];
    if (hx_graph_node(graph, exponent)->op == HX_OP_CONSTANT) {
        const double n = hx_graph_node(graph, exponent)->value;
        return hx_graph_multiply(graph, hx_graph_scale(graph, hx_graph_raise(graph, base, n - 1), n), d_base);
    }
    const hx_node_id zero = hx_graph_constant(graph, 0);
    const hx_node_id at_zero = hx_graph_unary(graph, HX_OP_DELTA, hx_graph_shift(graph, exponent, -1));
    const hx_node_id elsewhere = hx_graph_multiply(graph, exponent, hx_graph_divide(graph, self, base));
    const hx_node_id by_base = hx_graph_select(graph, base, elsewhere, at_zero);
    const hx_node_id growth = hx_graph_multiply(graph, self, hx_graph_unary(graph, HX_OP_LOG, base));
    return two_products(graph, by_base, d_base, hx_graph_select(graph, base, growth, zero), d_exponent);
}

static hx_node_id by_sign(hx_graph *graph, hx_node_id test, hx_node_id not_negative, hx_node_id negative) {
    return hx_graph_select(graph, hx_graph_unary(graph, HX_OP_STEP, test), not_negative, negative);
}

static hx_node_id derivative_of(hx_graph *graph, hx_node_id self, const hx_node_id *derivatives) {
    const hx_node *node = hx_graph_node(graph, self);
    const hx_node_id a = node->operands[0], b = node->operands[1];
    const hx_node_id da = derivatives[a], db = derivatives[b];
    switch (node->op) {
    case HX_OP_ADD:
        return hx_graph_add(graph, da, db);
    case HX_OP_MULTIPLY:
        return two_products(graph, da, b, a, db);
    case HX_OP_POWER:
        return power_derivative(graph, self, da, db);
    case HX_OP_ATAN2: {
        const hx_node_id norm = two_products(graph, a, a, b, b);
        return hx_graph_divide(graph, two_products(graph, b, da, hx_graph_scale(graph, a, -1), db), norm);
    }
    case HX_OP_MIN:
        return by_sign(graph, hx_graph_subtract(graph, a, b), db, da);
    case HX_OP_MAX:
        return by_sign(graph, hx_graph_subtract(graph, a, b), da, db);
    case HX_OP_ABS:
        return by_sign(graph, a, da, hx_graph_scale(graph, da, -1));
    case HX_OP_SELECT:
        return hx_graph_select(graph, a, db, derivatives[node->operands[2]]);
    default:
        return hx_graph_multiply(graph, unary_derivative(graph, node->op, self, a), da);
    }
}

/* Parameters, unlike positions, often sit exactly where a function has no derivative. */
static hx_node_id with_kinks_defined(hx_graph *graph, hx_node_id self, const hx_node_id *derivatives) {
    const hx_node *node = hx_graph_node(graph, self);
    const hx_node_id a = node->operands[0], b = node->operands[1];
    const hx_node *exponent = hx_graph_node(graph, b);
    const bool is_root =
        node->op == HX_OP_POWER && exponent->op == HX_OP_CONSTANT && exponent->value > 0 && exponent->value < 1;
    if (is_root || node->op == HX_OP_ABS)
        return hx_graph_select(graph, a, derivatives[self], hx_graph_constant(graph, 0));
    if (node->op != HX_OP_MIN && node->op != HX_OP_MAX)
        return derivatives[self];
    const hx_node_id mean = hx_graph_scale(graph, hx_graph_add(graph, derivatives[a], derivatives[b]), 0.5);
    return hx_graph_select(graph, hx_graph_subtract(graph, a, b), derivatives[self], mean);
}

hx_node_id hx_graph_differentiate(hx_graph *graph, hx_node_id root, hx_node_id leaf) {
    const hx_node_id zero = hx_graph_constant(graph, 0), one = hx_graph_constant(graph, 1);
    const int32_t *uses = hx_graph_count_uses(graph, &root, 1);
    hx_node_id *derivatives = HX_SCRATCH(graph->build, root + 1, hx_node_id);
    for (hx_node_id id = 0; id <= root; id++) {
        const hx_node *node = hx_graph_node(graph, id);
        bool varies = false;
        for (int i = 0; uses[id] && i < hx_operations[node->op].operand_count; i++)
            varies |= derivatives[node->operands[i]] != zero;
        derivatives[id] = varies ? derivative_of(graph, id, derivatives) : id == leaf ? one : zero;
        if (varies && hx_graph_node(graph, leaf)->op != HX_OP_MEASURE)
            derivatives[id] = with_kinks_defined(graph, id, derivatives);
    }
    return derivatives[root];
}
