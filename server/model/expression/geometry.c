/* Distances and angles between a term's atoms are measures, which the engines compute. Those between arbitrary points
 * are written out here in the graph, with the box's elements as measures where they are periodic. */
#include "model/expression/geometry.h"

#include "model/expression/program.h"

#include <stdlib.h>

enum { MAX_MEASURES = 128 };

static hx_node_id measure_node(hx_geometry *geometry, hx_measure measure) {
    hx_graph *graph = geometry->scope->graph;
    return hx_graph_leaf(graph, HX_OP_MEASURE,
                         hx_keys_add(graph->build, &geometry->measures, &measure, sizeof measure));
}

void hx_geometry_define(hx_geometry *geometry, const char *name, hx_measure measure) {
    hx_scope_define(geometry->scope, name, measure_node(geometry, measure));
}

/* ---- Between atoms ---- */

static int slot_named(const hx_geometry *geometry, const hx_function *function, hx_node_id argument) {
    const hx_node *node = hx_graph_node(geometry->scope->graph, argument);
    const char *name = node->op == HX_OP_NAME ? hx_scope_name_of(geometry->scope, node) : "";
    char *end = NULL;
    const long number = name[0] == geometry->prefix ? strtol(name + 1, &end, 10) : 0;
    if (number < 1 || number > geometry->arity || *end)
        hx_build_fail(geometry->scope->graph->build, HX_BAD_INPUT, "each argument of %s must be one of %c1 to %c%d",
                      function->name, geometry->prefix, geometry->prefix, geometry->arity);
    return (int)number - 1;
}

static hx_node_id call_on_atoms(hx_scope *scope, const hx_function *function, const hx_node_id *arguments) {
    (void)scope;
    static const hx_measure_kind kinds[] = {[2] = HX_MEASURE_DISTANCE, HX_MEASURE_ANGLE, HX_MEASURE_DIHEDRAL};
    hx_geometry *geometry = (hx_geometry *)function->data;
    hx_measure measure = {.kind = kinds[function->argument_count]};
    for (int i = 0; i < function->argument_count; i++)
        measure.slots[i] = slot_named(geometry, function, arguments[i]);
    return measure_node(geometry, measure);
}

/* ---- Between points ---- */

typedef struct {
    hx_node_id along[3];
} vector;

static vector displacement(hx_geometry *geometry, const hx_node_id *from, const hx_node_id *to) {
    hx_graph *graph = geometry->scope->graph;
    vector d;
    for (int axis = 0; axis < 3; axis++)
        d.along[axis] = hx_graph_subtract(graph, to[axis], from[axis]);
    for (int row = 2; geometry->periodic && row >= 0; row--) {
        const hx_node_id edge = measure_node(geometry, (hx_measure){HX_MEASURE_BOX, {row, row}});
        const hx_node_id images =
            hx_graph_unary(graph, HX_OP_FLOOR, hx_graph_shift(graph, hx_graph_divide(graph, d.along[row], edge), 0.5));
        for (int axis = 0; axis <= row; axis++) {
            const hx_node_id element = measure_node(geometry, (hx_measure){HX_MEASURE_BOX, {row, axis}});
            d.along[axis] = hx_graph_subtract(graph, d.along[axis], hx_graph_multiply(graph, images, element));
        }
    }
    return d;
}

static hx_node_id dot(hx_graph *graph, vector a, vector b) {
    hx_node_id sum = hx_graph_constant(graph, 0);
    for (int axis = 0; axis < 3; axis++)
        sum = hx_graph_add(graph, sum, hx_graph_multiply(graph, a.along[axis], b.along[axis]));
    return sum;
}

static vector cross(hx_graph *graph, vector a, vector b) {
    vector result;
    for (int axis = 0; axis < 3; axis++) {
        const int i = (axis + 1) % 3, j = (axis + 2) % 3;
        const hx_node_id first = hx_graph_multiply(graph, a.along[i], b.along[j]);
        result.along[axis] = hx_graph_subtract(graph, first, hx_graph_multiply(graph, a.along[j], b.along[i]));
    }
    return result;
}

/* Its derivative at zero is zero: a restraint usually starts exactly at its reference point. */
static hx_node_id length(hx_graph *graph, vector a) {
    const hx_node_id zero = hx_graph_constant(graph, 0), square = dot(graph, a, a);
    return hx_graph_select(graph, square, hx_graph_raise(graph, square, 0.5), zero);
}

static hx_node_id call_on_points(hx_scope *scope, const hx_function *function, const hx_node_id *arguments) {
    hx_graph *graph = scope->graph;
    hx_geometry *geometry = (hx_geometry *)function->data;
    const vector first = displacement(geometry, arguments, arguments + 3);
    if (function->argument_count == 6)
        return length(graph, first);
    const vector second = displacement(geometry, arguments + 3, arguments + 6);
    const vector normal = cross(graph, first, second);
    if (function->argument_count == 9) {
        const hx_node_id sine = length(graph, normal);
        return hx_graph_binary(graph, HX_OP_ATAN2, sine, hx_graph_scale(graph, dot(graph, first, second), -1));
    }
    const vector next_normal = cross(graph, second, displacement(geometry, arguments + 6, arguments + 9));
    const hx_node_id axis_length = length(graph, second);
    const hx_node_id sine = hx_graph_multiply(graph, axis_length, dot(graph, first, next_normal));
    return hx_graph_binary(graph, HX_OP_ATAN2, sine, dot(graph, normal, next_normal));
}

/* ---- Scopes ---- */

static void define_coordinates(hx_geometry *geometry, int slot, const char *suffix) {
    for (int axis = 0; axis < 3; axis++) {
        const char *name = hx_scratch_format(geometry->scope->graph->build, "%c%s", "xyz"[axis], suffix);
        hx_geometry_define(geometry, name, (hx_measure){(hx_measure_kind)(HX_MEASURE_X + axis), {slot}});
    }
}

void hx_geometry_add_external(hx_geometry *geometry) {
    geometry->periodic = true;
    define_coordinates(geometry, 0, "");
    hx_scope_add_function(geometry->scope, (hx_function){"periodicdistance", 6, call_on_points, geometry});
}

void hx_geometry_add_compound(hx_geometry *geometry) {
    for (int slot = 0; slot < geometry->arity; slot++)
        define_coordinates(geometry, slot, hx_scratch_format(geometry->scope->graph->build, "%d", slot + 1));
    static const char *const names[][2] = {
        {"distance", "pointdistance"}, {"angle", "pointangle"}, {"dihedral", "pointdihedral"}};
    for (int i = 0; i < 3; i++) {
        hx_scope_add_function(geometry->scope, (hx_function){names[i][0], i + 2, call_on_atoms, geometry});
        hx_scope_add_function(geometry->scope, (hx_function){names[i][1], 3 * (i + 2), call_on_points, geometry});
    }
}

void hx_geometry_compile(hx_geometry *geometry, hx_node_id energy, const hx_system *system, hx_term_force *terms) {
    hx_graph *graph = geometry->scope->graph;
    const int32_t *uses = hx_graph_count_uses(graph, &energy, 1);
    hx_measure_leaf leaves[MAX_MEASURES] = {{0, true}};
    int count = 0;
    for (hx_node_id id = 0; id <= energy; id++) {
        if (!uses[id] || hx_graph_node(graph, id)->op != HX_OP_MEASURE)
            continue;
        if (count == MAX_MEASURES)
            hx_build_fail(graph->build, HX_LIMIT_EXCEEDED,
                          "the expression is past the limit of %d coordinates, distances and angles", MAX_MEASURES);
        leaves[count++].index = hx_graph_node(graph, id)->index;
    }
    terms->measure_count = count > 0 ? count : 1; /* so that no engine's array is empty */
    terms->measures = HX_KEEP(graph->build, terms->measure_count, hx_measure);
    for (int m = 0; m < terms->measure_count; m++) {
        terms->measures[m] = *(const hx_measure *)geometry->measures.keys[leaves[m].index].bytes;
        leaves[m].bears_force = terms->measures[m].kind != HX_MEASURE_BOX;
        terms->periodic |= !leaves[m].bears_force;
    }
    terms->formula = hx_formula_compile(graph, energy, leaves, terms->measure_count, system);
}
