/* Expressions as a graph in which equal subexpressions are one node, so that size never grows exponentially.
 *
 * A node's operands are older than it: every pass is a loop over node numbers, and none recurses. The constructors
 * simplify. As in OpenMM, they take zero times anything as zero. A graph lives in scratch memory. */
#ifndef HX_MODEL_EXPRESSION_GRAPH_H
#define HX_MODEL_EXPRESSION_GRAPH_H

#include "base/key_set.h"
#include "model/expression/operations.h"
#include "model/formula.h"

typedef int32_t hx_node_id;

/* It has no padding, since its bytes are its key. */
typedef struct {
    hx_op op;
    hx_node_id operands[HX_MAX_OPERANDS];
    int32_t index; /* of a measure, parameter, global or name */
    double value;  /* of a constant */
} hx_node;

typedef struct {
    hx_build *build;
    hx_keys nodes;
} hx_graph;

/* Whole powers up to this one become products. */
enum { HX_MAX_WHOLE_POWER = 64 };

static inline const hx_node *hx_graph_node(const hx_graph *graph, hx_node_id id) {
    return graph->nodes.keys[id].bytes;
}

/* The node as it is given, without simplification. */
hx_node_id hx_graph_intern(hx_graph *graph, hx_node node);

hx_node_id hx_graph_constant(hx_graph *graph, double value);
hx_node_id hx_graph_leaf(hx_graph *graph, hx_op op, int32_t index);
hx_node_id hx_graph_add(hx_graph *graph, hx_node_id a, hx_node_id b);
hx_node_id hx_graph_subtract(hx_graph *graph, hx_node_id a, hx_node_id b);
hx_node_id hx_graph_multiply(hx_graph *graph, hx_node_id a, hx_node_id b);
hx_node_id hx_graph_divide(hx_graph *graph, hx_node_id a, hx_node_id b);
hx_node_id hx_graph_shift(hx_graph *graph, hx_node_id a, double amount);
hx_node_id hx_graph_scale(hx_graph *graph, hx_node_id a, double factor);
hx_node_id hx_graph_raise(hx_graph *graph, hx_node_id base, double exponent);
hx_node_id hx_graph_select(hx_graph *graph, hx_node_id condition, hx_node_id chosen, hx_node_id otherwise);
hx_node_id hx_graph_unary(hx_graph *graph, hx_op op, hx_node_id a);
hx_node_id hx_graph_binary(hx_graph *graph, hx_op op, hx_node_id a, hx_node_id b);

/* For each node that exists now: how many times the roots, and the nodes that they need, use it. */
int32_t *hx_graph_count_uses(const hx_graph *graph, const hx_node_id *roots, int root_count);

/* Finds what follows from partial knowledge. NaN stands for "unknown" in `inputs` and in `values`, of which it fills
 * those up to `last` that have `uses`. An array of inputs that is NULL is all unknown. */
void hx_graph_deduce(const hx_graph *graph, const int32_t *uses, hx_node_id last, const hx_formula_inputs *inputs,
                     double *values);

/* The derivative of `root` by any leaf: a measure, a parameter or a global. By the last two, a root such as sqrt(x) has
 * no derivative where x is 0: force fields switch interactions off there, as in sqrt(epsilon1 * epsilon2). At
 * the kink of min, max or abs, they take the mean of the two sides. */
hx_node_id hx_graph_differentiate(hx_graph *graph, hx_node_id root, hx_node_id leaf);

#endif
