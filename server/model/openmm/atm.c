/* Reads an ATMForce. */
#include "model/forces/atm.h"

#include "model/expression/program.h"
#include "model/expression/rewrite.h"
#include "model/openmm/reader.h"

#include <string.h>

/* In nm. Mixed precision holds positions of ten times as much. */
static const double LONGEST_DISPLACEMENT = 1e5;

/* ---- Displacements ---- */

static hx_displacement read_fixed(hx_reader *reader, const hx_element *particle, int frame) {
    static const char *const names[HX_ATM_FRAMES][3] = {{"d0x", "d0y", "d0z"}, {"d1x", "d1y", "d1z"}};
    hx_displacement by = {.origin = -1, .destination = -1};
    for (int axis = 0; axis < 3; axis++) {
        by.fixed[axis] = hx_xml_number(reader->build, particle, names[frame][axis]);
        if (fabs(by.fixed[axis]) > LONGEST_DISPLACEMENT)
            hx_xml_fail(reader->build, particle, HX_LIMIT_EXCEEDED, "%s is %g nm, which is past the limit of %g",
                        names[frame][axis], by.fixed[axis], LONGEST_DISPLACEMENT);
    }
    return by;
}

/* A frame in which both atoms are -1 does not move the particle. */
static hx_displacement read_offset(hx_reader *reader, const hx_element *particle, int frame) {
    static const char *const origins[HX_ATM_FRAMES] = {"pi0", "pi1"}, *const destinations[HX_ATM_FRAMES] = {"pj0",
                                                                                                            "pj1"};
    if (hx_xml_number(reader->build, particle, origins[frame]) == -1 &&
        hx_xml_number(reader->build, particle, destinations[frame]) == -1)
        return (hx_displacement){.origin = -1, .destination = -1};
    return (hx_displacement){.origin = hx_reader_atom(reader, particle, origins[frame]),
                             .destination = hx_reader_atom(reader, particle, destinations[frame])};
}

/* Before OpenMM 8.4, every displacement was fixed, and had no type. */
static bool is_offset(hx_reader *reader, const hx_element *particle) {
    const char *type = hx_xml_find(particle, "type");
    if (type && strcmp(type, "fixed") != 0 && strcmp(type, "offset") != 0)
        hx_xml_fail(reader->build, particle, HX_BAD_INPUT, "type is \"%.80s\", but must be \"fixed\" or \"offset\"",
                    type);
    return type && strcmp(type, "offset") == 0;
}

static void read_displacements(hx_reader *reader, const hx_element *element, hx_atm_force *atm) {
    static const hx_displacement none = {.origin = -1, .destination = -1};
    if (!hx_xml_find_child(element, "Particles"))
        hx_xml_fail(reader->build, element, HX_BAD_INPUT,
                    "it has no <Particles>, and so no displacements: save the System with OpenMM 8.4 or later");
    const hx_element *list = hx_reader_particles(reader, element);
    hx_displaced_atom *displaced = NULL;
    size_t capacity = 0;
    int32_t atom = 0;
    for (const hx_element *item = list->children; item; item = item->next, atom++) {
        hx_displaced_atom moved = {.atom = atom};
        for (int frame = 0; frame < HX_ATM_FRAMES; frame++)
            moved.in_frame[frame] = (is_offset(reader, item) ? read_offset : read_fixed)(reader, item, frame);
        if (hx_displacements_equal(&moved.in_frame[0], &none) && hx_displacements_equal(&moved.in_frame[1], &none))
            continue;
        displaced =
            hx_scratch_grow(reader->build, displaced, &capacity, (size_t)atm->displaced_count + 1, sizeof moved);
        displaced[atm->displaced_count++] = moved;
    }
    atm->displaced = hx_keep_copy(reader->build, displaced, atm->displaced_count, sizeof *displaced);
}

/* ---- The formula ---- */

/* How fast a node changes as u0 and u1 rise together, given the same for older nodes. NaN unless that is a constant. */
static double common_slope(const hx_graph *graph, const hx_node *node, const double *slopes) {
    if (node->op == HX_OP_MEASURE)
        return 1;
    if (node->op == HX_OP_ADD)
        return slopes[node->operands[0]] + slopes[node->operands[1]];
    for (int side = 0; node->op == HX_OP_MULTIPLY && side < 2; side++) {
        const hx_node *factor = hx_graph_node(graph, node->operands[side]);
        if (factor->op == HX_OP_CONSTANT)
            return factor->value * slopes[node->operands[1 - side]];
    }
    for (int k = 0; k < hx_operations[node->op].operand_count; k++)
        if (slopes[node->operands[k]] != 0)
            return NAN;
    return 0;
}

static bool follows_difference(hx_graph *graph, hx_node_id energy) {
    hx_node_id weights[HX_ATM_FRAMES];
    for (int frame = 0; frame < HX_ATM_FRAMES; frame++)
        weights[frame] = hx_graph_differentiate(graph, energy, hx_graph_leaf(graph, HX_OP_MEASURE, frame));
    double *slopes = HX_SCRATCH(graph->build, graph->nodes.count, double);
    for (hx_node_id id = 0; id < graph->nodes.count; id++)
        slopes[id] = common_slope(graph, hx_graph_node(graph, id), slopes);
    return slopes[weights[0]] == 0 && slopes[weights[1]] == 0;
}

/* The usual formula has log(1 + exp(x)), which is x to rounding from 40 on. As it is written, it overflows where the
 * frame that a state starts from has a clash, and the minimiser then finds no way down. */
static hx_node_id guard_soft_plus(hx_graph *graph, hx_node_id id, const hx_node_id *rewritten, const void *unused) {
    (void)unused;
    if (hx_graph_node(graph, id)->op != HX_OP_LOG)
        return HX_KEEP_NODE;
    const hx_node_id argument = rewritten[hx_graph_node(graph, id)->operands[0]], one = hx_graph_constant(graph, 1);
    const hx_node sum = *hx_graph_node(graph, argument);
    if (sum.op != HX_OP_ADD || (sum.operands[0] != one && sum.operands[1] != one))
        return HX_KEEP_NODE;
    const hx_node power = *hx_graph_node(graph, sum.operands[sum.operands[0] == one]);
    if (power.op != HX_OP_EXP)
        return HX_KEEP_NODE;
    const hx_node_id is_linear = hx_graph_unary(graph, HX_OP_STEP, hx_graph_shift(graph, power.operands[0], -40));
    return hx_graph_select(graph, is_linear, power.operands[0], hx_graph_unary(graph, HX_OP_LOG, argument));
}

static void read_formula(hx_reader *reader, const hx_element *element, hx_atm_force *atm) {
    static const hx_measure_leaf energies[HX_ATM_FRAMES] = {{0, true}, {1, true}};
    if (hx_xml_optional_child(element, "Functions")->child_count > 0)
        hx_reader_refuse(reader, "tabulated functions in an ATMForce's own formula");
    hx_scope *scope = hx_reader_scope(reader, element);
    hx_scope_define(scope, "u0", hx_graph_leaf(scope->graph, HX_OP_MEASURE, 0));
    hx_scope_define(scope, "u1", hx_graph_leaf(scope->graph, HX_OP_MEASURE, 1));
    hx_node_id energy = hx_reader_expression(reader, scope, element, "energy");
    hx_graph_rewrite(scope->graph, &energy, 1, guard_soft_plus, NULL);
    atm->follows_difference = follows_difference(scope->graph, energy);
    atm->formula = hx_formula_compile(scope->graph, energy, energies, HX_ATM_FRAMES, reader->system);
    hx_reader_count_formula(reader, atm->formula);
}

void hx_read_atm(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_system *system = reader->system;
    if (force != &system->forces[system->force_count - 1]) {
        hx_reader_refuse(reader, "an ATMForce inside another force");
    } else if (system->atm) {
        hx_reader_refuse(reader, "more than one ATMForce");
    } else {
        hx_atm_force *atm = HX_KEEP(reader->build, 1, hx_atm_force);
        atm->force = system->force_count - 1;
        read_formula(reader, element, atm);
        read_displacements(reader, element, atm);
        reader->inner_forces = hx_xml_child(reader->build, element, "Forces");
        system->atm = atm;
    }
}
