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

static void renumber_measures(hx_loads *loads, const hx_measure_leaf *measures) {
    for (int32_t i = 0; i < loads->count; i++) {
        int32_t m = 0;
        while (measures[m].index != loads->indices[i])
            m++;
        loads->indices[i] = m;
    }
}

const hx_formula *hx_formula_compile(hx_graph *graph, hx_node_id energy, const hx_measure_leaf *measures,
                                     int measure_count, const hx_system *system) {
    hx_build *build = graph->build;
    hx_formula *formula = HX_KEEP(build, 1, hx_formula);
    formula->tables = &system->tables;
    formula->output_count = 1 + measure_count;
    hx_node_id *outputs = formula->outputs = HX_KEEP(build, formula->output_count, hx_node_id);
    outputs[0] = energy;
    for (int m = 0; m < measure_count; m++) {
        const hx_node_id leaf = hx_graph_leaf(graph, HX_OP_MEASURE, measures[m].index);
        outputs[1 + m] =
            measures[m].bears_force ? hx_graph_differentiate(graph, energy, leaf) : hx_graph_constant(graph, 0);
    }

    double *defaults = HX_SCRATCH(build, system->global_count, double);
    for (int i = 0; i < system->global_count; i++)
        defaults[i] = system->globals[i].default_value;
    hx_graph_lower(graph, defaults, outputs, formula->output_count);

    layout plan = {.graph = graph, .uses = hx_graph_count_uses(graph, outputs, formula->output_count)};
    plan.registers = HX_SCRATCH(build, graph->nodes.count, int32_t);
    place_constants(&plan, formula);
    formula->measures = place_loads(&plan, HX_OP_MEASURE);
    renumber_measures(&formula->measures, measures);
    formula->parameters = place_loads(&plan, HX_OP_PARAMETER);
    formula->globals = place_loads(&plan, HX_OP_GLOBAL);
    place_instructions(&plan, formula);
    for (int i = 0; i < formula->output_count; i++)
        outputs[i] = plan.registers[outputs[i]];
    return formula;
}
