/* Makes new expressions from old ones, within one graph. */
#ifndef HX_MODEL_EXPRESSION_REWRITE_H
#define HX_MODEL_EXPRESSION_REWRITE_H

#include "model/expression/graph.h"

enum { HX_KEEP_NODE = -1 };

/* What stands in for a node, or HX_KEEP_NODE. `rewritten` has the outcome for each node that this one needs. */
typedef hx_node_id hx_rewrite_rule(hx_graph *graph, hx_node_id node, const hx_node_id *rewritten, const void *argument);

/* Replaces each root. A node that the rule keeps is made again from its rewritten operands, and so simplified. */
void hx_graph_rewrite(hx_graph *graph, hx_node_id *roots, int root_count, hx_rewrite_rule *rule, const void *argument);

typedef struct {
    double low, high; /* either may be infinite */
} hx_range;

/* Where each measure lies, by its index. Parameters and globals may be anything. */
typedef const hx_range *hx_measure_ranges;

/* How many of the root's step, abs, min and max always go the same way within these ranges. */
int hx_graph_count_settled_choices(hx_graph *graph, hx_node_id root, hx_measure_ranges ranges);

/* The root without those choices. Within the ranges it has the same value. */
hx_node_id hx_graph_settle_choices(hx_graph *graph, hx_node_id root, hx_measure_ranges ranges);

#endif
