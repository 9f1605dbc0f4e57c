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
    int32_t *outputs; /* registers: the energy, then each derivative */
    const hx_tables *tables;
    /* The energy before it was lowered, for later derivatives: operands are places in this list, and the last is the
     * root. */
    int32_t source_count;
    hx_node *source;
};

/* Rewrites the roots in the cheapest operations, as new nodes. `globals` are the values that are likeliest. */
void hx_graph_lower(hx_graph *graph, const double *globals, hx_node_id *roots, int root_count);

typedef struct {
    int32_t index;    /* the leaf's */
    bool bears_force; /* or else its derivative is left at 0 */
} hx_measure_leaf;

/* Makes a kept formula of `energy` and its derivatives. `measures` holds every measure that the energy reads, and sets
 * their order. */
const hx_formula *hx_formula_compile(hx_graph *graph, hx_node_id energy, const hx_measure_leaf *measures,
                                     int measure_count, const hx_system *system);

/* Makes a kept formula of any nodes: the first stands as its energy, and the rest as its derivatives. Measures keep
 * their leaves' indices. It cannot be derived. */
const hx_formula *hx_formula_compile_values(hx_graph *graph, const hx_node_id *values, int count,
                                            const hx_system *system);

typedef struct {
    int parameter_count; /* the first so many */
    int global_count;
    const int32_t *globals;
} hx_formula_variables;

/* Makes a kept formula with the same inputs and energy, whose derivatives are by these parameters and then these
 * globals. */
const hx_formula *hx_formula_derive(hx_build *build, const hx_formula *of, const hx_formula_variables *by,
                                    const hx_system *system);

#endif
