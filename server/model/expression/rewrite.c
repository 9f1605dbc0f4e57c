#include "model/expression/rewrite.h"

static hx_node_id rebuild(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten) {
    hx_node node = *hx_graph_node(graph, id);
    const hx_node_id *operands = node.operands;
    const int count = hx_operations[node.op].operand_count;
    for (int k = 0; k < count; k++)
        node.operands[k] = rewritten[operands[k]];
    if (node.op == HX_OP_ADD)
        return hx_graph_add(graph, operands[0], operands[1]);
    if (node.op == HX_OP_MULTIPLY)
        return hx_graph_multiply(graph, operands[0], operands[1]);
    if (node.op == HX_OP_SELECT)
        return hx_graph_select(graph, operands[0], operands[1], operands[2]);
    if (count == 1)
        return hx_graph_unary(graph, node.op, operands[0]);
    return count == 2 ? hx_graph_binary(graph, node.op, operands[0], operands[1]) : hx_graph_intern(graph, node);
}

void hx_graph_rewrite(hx_graph *graph, hx_node_id *roots, int root_count, hx_rewrite_rule *rule, const void *argument) {
    const int32_t count = graph->nodes.count, *uses = hx_graph_count_uses(graph, roots, root_count);
    hx_node_id *rewritten = HX_SCRATCH(graph->build, count, hx_node_id);
    for (hx_node_id id = 0; id < count; id++) {
        if (!uses[id])
            continue;
        const hx_node_id replacement = rule(graph, id, rewritten, argument);
        rewritten[id] = replacement == HX_KEEP_NODE ? rebuild(graph, id, rewritten) : replacement;
    }
    for (int i = 0; i < root_count; i++)
        roots[i] = rewritten[roots[i]];
}

/* ---- Choices, by interval arithmetic ---- */

static const hx_range anything = {-INFINITY, INFINITY};

static double product(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

static hx_range range_of_product(hx_range a, hx_range b) {
    const double corners[] = {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low),
                              product(a.high, b.high)};
    return (hx_range){fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
                      fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3]))};
}

static hx_range range_of(const hx_node *node, const hx_range *earlier, hx_measure_ranges measures) {
    const hx_range a = earlier[node->operands[0]], b = earlier[node->operands[1]];
    switch (node->op) {
    case HX_OP_CONSTANT:
        return (hx_range){node->value, node->value};
    case HX_OP_MEASURE:
        return measures[node->index];
    case HX_OP_ADD:
        return (hx_range){a.low + b.low, a.high + b.high};
    case HX_OP_MULTIPLY:
        return range_of_product(a, b);
    case HX_OP_STEP:
        return (hx_range){a.low >= 0, a.high >= 0};
    case HX_OP_ABS:
        return (hx_range){fmax(0, fmax(a.low, -a.high)), fmax(-a.low, a.high)};
    case HX_OP_MIN:
        return (hx_range){fmin(a.low, b.low), fmin(a.high, b.high)};
    case HX_OP_MAX:
        return (hx_range){fmax(a.low, b.low), fmax(a.high, b.high)};
    default:
        return anything;
    }
}

/* A node that the root does not need may be anything. */
static const hx_range *find_ranges(hx_graph *graph, hx_node_id root, hx_measure_ranges measures, const int32_t *uses) {
    hx_range *ranges = HX_SCRATCH(graph->build, root + 1, hx_range);
    for (hx_node_id id = 0; id <= root; id++) {
        const hx_range range = uses[id] ? range_of(hx_graph_node(graph, id), ranges, measures) : anything;
        ranges[id] = range.low <= range.high ? range : anything;
    }
    return ranges;
}

/* 1 if the first operand is always the larger, -1 if it is always the smaller, else 0. Step and abs compare it with 0.
 */
static int settled_order(const hx_node *node, const hx_range *ranges) {
    const bool has_two = node->op == HX_OP_MIN || node->op == HX_OP_MAX;
    if (!has_two && node->op != HX_OP_STEP && node->op != HX_OP_ABS)
        return 0;
    const hx_range a = ranges[node->operands[0]], b = has_two ? ranges[node->operands[1]] : (hx_range){0, 0};
    return (a.low > b.high) - (a.high < b.low);
}

int hx_graph_count_settled_choices(hx_graph *graph, hx_node_id root, hx_measure_ranges ranges) {
    const int32_t *uses = hx_graph_count_uses(graph, &root, 1);
    const hx_range *of_nodes = find_ranges(graph, root, ranges, uses);
    int count = 0;
    for (hx_node_id id = 0; id <= root; id++)
        count += uses[id] && settled_order(hx_graph_node(graph, id), of_nodes) != 0;
    return count;
}

static hx_node_id settle(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten, const void *ranges) {
    const hx_node *node = hx_graph_node(graph, id);
    const int order = settled_order(node, ranges);
    if (order == 0)
        return HX_KEEP_NODE;
    if (node->op == HX_OP_STEP)
        return hx_graph_constant(graph, order > 0);
    if (node->op == HX_OP_ABS)
        return hx_graph_scale(graph, rewritten[node->operands[0]], order);
    return rewritten[node->operands[(order > 0) == (node->op == HX_OP_MIN)]];
}

hx_node_id hx_graph_settle_choices(hx_graph *graph, hx_node_id root, hx_measure_ranges ranges) {
    hx_graph_rewrite(graph, &root, 1, settle, find_ranges(graph, root, ranges, hx_graph_count_uses(graph, &root, 1)));
    return root;
}
