/* From a graph to a formula: derivatives, lowering, and a register for each node that is left. */
#include "model/expression/program.h"

typedef struct {
    const hx_graph *graph;
    const int32_t *uses;
    int32_t *registers; /* for each node */
    int32_t register_count;
} layout;

/* Gives registers to the nodes in use whose operation is in a range, and lists those nodes. */
static const hx_node **place(layout *plan, hx_op first, hx_op last, int32_t *count) {
    const hx_node **placed = HX_SCRATCH(plan->graph->build, plan->graph->nodes.count, const hx_node *);
    for (hx_node_id id = 0; id < plan->graph->nodes.count; id++) {
        const hx_node *node = hx_graph_node(plan->graph, id);
        if (plan->uses[id] && node->op >= first && node->op <= last) {
            plan->registers[id] = plan->register_count++;
            placed[(*count)++] = node;
        }
    }
    return placed;
}

static void place_constants(layout *plan, hx_formula *formula) {
    const hx_node **nodes = place(plan, HX_OP_CONSTANT, HX_OP_CONSTANT, &formula->constant_count);
    formula->constants = HX_KEEP(plan->graph->build, formula->constant_count, double);
    for (int32_t i = 0; i < formula->constant_count; i++)
        formula->constants[i] = nodes[i]->value;
}

static hx_loads place_loads(layout *plan, hx_op op) {
    hx_loads loads = {0};
    const hx_node **nodes = place(plan, op, op, &loads.count);
    loads.indices = HX_KEEP(plan->graph->build, loads.count, int32_t);
    for (int32_t i = 0; i < loads.count; i++)
        loads.indices[i] = nodes[i]->index;
    return loads;
}

static bool is_uniform(const hx_formula *formula, int32_t number) {
    if (number >= formula->first_result)
        return formula->instructions[number - formula->first_result].is_uniform;
    return number < formula->constant_count || number >= formula->first_result - formula->globals.count;
}

static void place_instructions(layout *plan, hx_formula *formula) {
    formula->first_result = plan->register_count;
    const hx_node **nodes = place(plan, HX_OP_ADD, HX_OP_COUNT, &formula->instruction_count);
    formula->instructions = HX_KEEP(plan->graph->build, formula->instruction_count, hx_instruction);
    for (int32_t i = 0; i < formula->instruction_count; i++) {
        hx_instruction *instruction = &formula->instructions[i];
        *instruction = (hx_instruction){.op = nodes[i]->op, .is_uniform = true};
        for (int k = 0; k < hx_operations[nodes[i]->op].operand_count; k++) {
            instruction->operands[k] = plan->registers[nodes[i]->operands[k]];
            instruction->is_uniform &= is_uniform(formula, instruction->operands[k]);
        }
    }
}

static int32_t place_of_measure(const hx_measure_leaf *measures, int32_t index) {
    int32_t m = 0;
    while (measures[m].index != index)
        m++;
    return m;
}

/* Turns formula->outputs from nodes into registers. */
static void assemble(hx_graph *graph, const hx_system *system, hx_formula *formula) {
    hx_build *build = graph->build;
    double *defaults = HX_SCRATCH(build, system->global_count, double);
    for (int i = 0; i < system->global_count; i++)
        defaults[i] = system->globals[i].default_value;
    hx_graph_lower(graph, defaults, formula->outputs, formula->output_count);

    layout plan = {.graph = graph, .uses = hx_graph_count_uses(graph, formula->outputs, formula->output_count)};
    plan.registers = HX_SCRATCH(build, graph->nodes.count, int32_t);
    formula->tables = &system->tables;
    place_constants(&plan, formula);
    formula->measures = place_loads(&plan, HX_OP_MEASURE);
    formula->parameters = place_loads(&plan, HX_OP_PARAMETER);
    formula->globals = place_loads(&plan, HX_OP_GLOBAL);
    place_instructions(&plan, formula);
    for (int i = 0; i < formula->output_count; i++)
        formula->outputs[i] = plan.registers[formula->outputs[i]];
}

static hx_node with_operands_at(hx_node node, const hx_node_id *places) {
    for (int k = 0; k < hx_operations[node.op].operand_count; k++)
        node.operands[k] = places[node.operands[k]];
    return node;
}

static void keep_source(hx_graph *graph, hx_node_id energy, const hx_measure_leaf *measures, hx_formula *formula) {
    const int32_t *uses = hx_graph_count_uses(graph, &energy, 1);
    hx_node_id *places = HX_SCRATCH(graph->build, energy + 1, hx_node_id);
    for (hx_node_id id = 0; id <= energy; id++)
        places[id] = uses[id] ? formula->source_count++ : -1;
    formula->source = HX_KEEP(graph->build, formula->source_count, hx_node);
    for (hx_node_id id = 0; id <= energy; id++) {
        if (!uses[id])
            continue;
        hx_node node = with_operands_at(*hx_graph_node(graph, id), places);
        if (node.op == HX_OP_MEASURE)
            node.index = place_of_measure(measures, node.index);
        formula->source[places[id]] = node;
    }
}

static hx_formula *begin_formula(hx_build *build, hx_node_id energy, int derivative_count) {
    hx_formula *formula = HX_KEEP(build, 1, hx_formula);
    formula->output_count = 1 + derivative_count;
    formula->outputs = HX_KEEP(build, formula->output_count, hx_node_id);
    formula->outputs[0] = energy;
    return formula;
}

const hx_formula *hx_formula_compile(hx_graph *graph, hx_node_id energy, const hx_measure_leaf *measures,
                                     int measure_count, const hx_system *system) {
    hx_formula *formula = begin_formula(graph->build, energy, measure_count);
    keep_source(graph, energy, measures, formula);
    for (int m = 0; m < measure_count; m++) {
        const hx_node_id leaf = hx_graph_leaf(graph, HX_OP_MEASURE, measures[m].index);
        formula->outputs[1 + m] =
            measures[m].bears_force ? hx_graph_differentiate(graph, energy, leaf) : hx_graph_constant(graph, 0);
    }
    assemble(graph, system, formula);
    for (int32_t i = 0; i < formula->measures.count; i++)
        formula->measures.indices[i] = place_of_measure(measures, formula->measures.indices[i]);
    return formula;
}

const hx_formula *hx_formula_compile_values(hx_graph *graph, const hx_node_id *values, int count,
                                            const hx_system *system) {
    hx_formula *formula = begin_formula(graph->build, values[0], count - 1);
    for (int i = 1; i < count; i++)
        formula->outputs[i] = values[i];
    assemble(graph, system, formula);
    return formula;
}

const hx_formula *hx_formula_derive(hx_build *build, const hx_formula *of, const hx_formula_variables *by,
                                    const hx_system *system) {
    /* Each variable takes a pass over the graph. */
    enum { MAX_VARIABLES = 512 };
    const int count = by->parameter_count + by->global_count;
    if (count > MAX_VARIABLES)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "derivatives by %d parameters of one expression are past the limit of %d", count, MAX_VARIABLES);
    hx_graph graph = {.build = build};
    hx_node_id *nodes = HX_SCRATCH(build, of->source_count, hx_node_id);
    for (int32_t i = 0; i < of->source_count; i++)
        nodes[i] = hx_graph_intern(&graph, with_operands_at(of->source[i], nodes));
    const hx_node_id energy = nodes[of->source_count - 1];
    hx_formula *formula = begin_formula(build, energy, count);
    for (int i = 0; i < count; i++) {
        const hx_node_id leaf = i < by->parameter_count
                                    ? hx_graph_leaf(&graph, HX_OP_PARAMETER, i)
                                    : hx_graph_leaf(&graph, HX_OP_GLOBAL, by->globals[i - by->parameter_count]);
        formula->outputs[1 + i] = hx_graph_differentiate(&graph, energy, leaf);
    }
    assemble(&graph, system, formula);
    return formula;
}
