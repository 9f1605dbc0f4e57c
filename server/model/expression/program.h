/* A formula inside: straight-line instructions over numbered registers, which are run or printed. */
#ifndef HX_MODEL_EXPRESSION_PROGRAM_H
#define HX_MODEL_EXPRESSION_PROGRAM_H

#include "model/expression/graph.h"
#include "model/system.h"

typedef struct {
    hx_op op;
    bool is_uniform; /* it follows from constants and globals alone */
    int32_t operands[HX_MAX_OPERANDS];
} hx_instruction;

/* The inputs of one kind that a formula reads, by index. */
typedef struct {
    int32_t count;
    int32_t *indices;
} hx_loads;

/* The registers are the constants, the measures, parameters and globals that are read, then each instruction's result.
 */
struct hx_formula {
    int32_t constant_count;
    double *constants;
    hx_loads measures;
    hx_loads parameters;
    hx_loads globals;
    int32_t first_result;
    int32_t instruction_count;
    hx_instruction *instructions;
    int output_count;
    int32_t *outputs; /* registers: the energy, then each slope */
    const hx_tables *tables;
};

/* Rewrites the roots in the cheapest operations, as new nodes. `globals` are the values that are likeliest. */
void hx_graph_lower(hx_graph *graph, const double *globals, hx_node_id *roots, int root_count);

typedef struct {
    int32_t index;    /* the leaf's */
    bool bears_force; /* or else its slope is left at 0 */
} hx_measure_leaf;

/* Makes a kept formula of `energy` and its slopes. `measures` holds every measure that the energy reads, and sets
 * their order. */
const hx_formula *hx_formula_compile(hx_graph *graph, hx_node_id energy, const hx_measure_leaf *measures,
                                     int measure_count, const hx_system *system);

#endif
