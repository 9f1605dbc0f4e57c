/* Chooses cheap operations: powers become products and roots, signs move into subtractions, and an operation whose
 * result has one use merges with its user. */
#include "model/expression/program.h"

#include <stdlib.h>

typedef struct {
    hx_graph *graph;
    hx_node_id *lowered; /* for each node that the pass started with */
    const double *likely;
    hx_keys powers; /* of a base and a whole exponent; the value is the product's node */
} lowering;

static hx_node_id make(hx_graph *graph, hx_op op, hx_node_id a, hx_node_id b, hx_node_id c) {
    return hx_graph_intern(graph, (hx_node){.op = op, .operands = {a, b, c}});
}

static hx_node_id make_product(hx_graph *graph, hx_node_id a, hx_node_id b) {
    return make(graph, HX_OP_MULTIPLY, a < b ? a : b, a < b ? b : a, 0);
}

static bool has_power(const lowering *pass, hx_node_id base, int32_t exponent) {
    const int32_t key[] = {base, exponent};
    return hx_keys_find(&pass->powers, key, sizeof key) >= 0;
}

/* Builds on the largest power at hand, since a derivative's exponent is next to its energy's. */
static hx_node_id whole_power(lowering *pass, hx_node_id base, int32_t exponent) {
    if (exponent == 1)
        return base;
    const int32_t key[] = {base, exponent};
    const int32_t known = hx_keys_find(&pass->powers, key, sizeof key);
    if (known >= 0)
        return pass->powers.keys[known].value;
    int32_t part = exponent % 2 ? exponent - 1 : exponent / 2;
    for (int32_t larger = exponent - 1; 2 * larger >= exponent; larger--) {
        if (!has_power(pass, base, larger))
            continue;
        const bool completes = exponent - larger == 1 || has_power(pass, base, exponent - larger);
        if (completes || !has_power(pass, base, part))
            part = larger;
        if (completes)
            break;
    }
    const hx_node_id first = whole_power(pass, base, part);
    const hx_node_id result = make_product(pass->graph, first, whole_power(pass, base, exponent - part));
    const int32_t entry = hx_keys_add(pass->graph->build, &pass->powers, key, sizeof key);
    pass->powers.keys[entry].value = result;
    return result;
}

/* The root (1 for none) of which `exponent` is a small whole power, or 0. */
static int root_for(double exponent) {
    static const int degrees[] = {1, 2, 3, 4, 6};
    for (size_t i = 0; i < sizeof degrees / sizeof *degrees; i++) {
        const double count = round(exponent * degrees[i]);
        if (count != 0 && fabs(count) <= HX_MAX_WHOLE_POWER && count / degrees[i] == exponent)
            return degrees[i];
    }
    return 0;
}

static hx_node_id cheap_power(lowering *pass, hx_node_id base, double exponent) {
    hx_graph *graph = pass->graph;
    const int degree = root_for(exponent);
    const int32_t count = abs((int32_t)round(exponent * degree));
    const hx_node square_root = {.op = HX_OP_SQRT, .operands = {base}};
    if (degree == 2 && exponent < 0 && hx_keys_find(&graph->nodes, &square_root, sizeof square_root) < 0)
        return whole_power(pass, make(graph, HX_OP_RSQRT, base, 0, 0), count);
    hx_node_id root = degree % 2 ? base : hx_graph_intern(graph, square_root);
    if (degree > 2)
        root = make(graph, degree == 4 ? HX_OP_SQRT : HX_OP_CBRT, root, 0, 0);
    return whole_power(pass, exponent < 0 ? make(graph, HX_OP_RECIPROCAL, root, 0, 0) : root, count);
}

/* Soft cores have globals as exponents, which hardly ever leave their defaults: a test then spares the call of pow. */
static hx_node_id lower_power(lowering *pass, const hx_node *node) {
    const hx_node_id base = pass->lowered[node->operands[0]], exponent = pass->lowered[node->operands[1]];
    const double likely = pass->likely[node->operands[1]];
    if (!root_for(likely))
        return make(pass->graph, HX_OP_POWER, base, exponent, 0);
    const hx_node_id cheap = cheap_power(pass, base, likely);
    if (hx_graph_node(pass->graph, exponent)->op == HX_OP_CONSTANT)
        return cheap;
    const hx_node_id guess = hx_graph_constant(pass->graph, likely);
    return hx_graph_intern(pass->graph,
                           (hx_node){.op = HX_OP_LIKELY_POWER, .operands = {base, exponent, guess, cheap}});
}

static hx_node with_new_operands(const hx_node *node, const hx_node_id *replacements) {
    hx_node copy = *node;
    for (int i = 0; i < hx_operations[node->op].operand_count; i++)
        copy.operands[i] = replacements[node->operands[i]];
    return copy;
}

static hx_node_id lower_node(lowering *pass, const hx_node *original) {
    hx_graph *graph = pass->graph;
    const hx_node node = with_new_operands(original, pass->lowered);
    const hx_node_id *operands = node.operands;
    const hx_node *a = hx_graph_node(graph, operands[0]), *b = hx_graph_node(graph, operands[1]);
    if (node.op == HX_OP_POWER)
        return lower_power(pass, original);
    if (node.op == HX_OP_MULTIPLY && a->op == HX_OP_CONSTANT && a->value == -1)
        return make(graph, HX_OP_NEGATE, operands[1], 0, 0);
    if (node.op == HX_OP_MULTIPLY)
        return make_product(graph, operands[0], operands[1]);
    if (node.op == HX_OP_ADD && b->op == HX_OP_NEGATE)
        return make(graph, HX_OP_SUBTRACT, operands[0], b->operands[0], 0);
    if (node.op == HX_OP_ADD && a->op == HX_OP_NEGATE)
        return make(graph, HX_OP_SUBTRACT, operands[1], a->operands[0], 0);
    if (node.op == HX_OP_SELECT && a->op == HX_OP_STEP)
        return make(graph, HX_OP_SELECT_BY_SIGN, a->operands[0], operands[1], operands[2]);
    return hx_graph_intern(graph, node);
}

static hx_node_id fuse_node(lowering *pass, const hx_node *original, const int32_t *uses) {
    const hx_node node = with_new_operands(original, pass->lowered);
    for (int side = 1; side >= 0; side--) {
        const hx_node *inner = hx_graph_node(pass->graph, node.operands[side]);
        const hx_node_id other = node.operands[1 - side];
        if (uses[original->operands[side]] != 1)
            continue;
        if (node.op == HX_OP_MULTIPLY && inner->op == HX_OP_RECIPROCAL)
            return make(pass->graph, HX_OP_DIVIDE, other, inner->operands[0], 0);
        if (node.op == HX_OP_ADD && inner->op == HX_OP_MULTIPLY)
            return make(pass->graph, HX_OP_MULTIPLY_ADD, inner->operands[0], inner->operands[1], other);
        if (node.op == HX_OP_SUBTRACT && inner->op == HX_OP_MULTIPLY)
            return make(pass->graph, side ? HX_OP_SUBTRACT_PRODUCT : HX_OP_MULTIPLY_SUBTRACT, inner->operands[0],
                        inner->operands[1], other);
    }
    return hx_graph_intern(pass->graph, node);
}

static void rewrite(lowering *pass, const int32_t *uses, hx_node_id *roots, int root_count, bool fusing) {
    const int32_t count = pass->graph->nodes.count;
    pass->lowered = HX_SCRATCH(pass->graph->build, count, hx_node_id);
    for (hx_node_id id = 0; id < count; id++) {
        const hx_node *node = hx_graph_node(pass->graph, id);
        if (uses[id])
            pass->lowered[id] = fusing ? fuse_node(pass, node, uses) : lower_node(pass, node);
    }
    for (int i = 0; i < root_count; i++)
        roots[i] = pass->lowered[roots[i]];
}

void hx_graph_lower(hx_graph *graph, const double *globals, hx_node_id *roots, int root_count) {
    const int32_t *uses = hx_graph_count_uses(graph, roots, root_count);
    double *likely = HX_SCRATCH(graph->build, graph->nodes.count, double);
    hx_graph_deduce(graph, uses, graph->nodes.count - 1, &(hx_formula_inputs){.globals = globals}, likely);
    lowering pass = {.graph = graph, .likely = likely};
    rewrite(&pass, uses, roots, root_count, false);
    rewrite(&pass, hx_graph_count_uses(graph, roots, root_count), roots, root_count, true);
}
