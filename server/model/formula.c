/* Running a formula. */
#include "model/expression/program.h"

#include <string.h>

size_t hx_formula_scratch_size(const hx_formula *formula) {
    return (size_t)formula->first_result + (size_t)formula->instruction_count;
}

static double *load(const hx_loads *loads, const double *inputs, double *next) {
    for (int32_t i = 0; i < loads->count; i++)
        next[i] = inputs[loads->indices[i]];
    return next + loads->count;
}

double hx_formula_evaluate(const hx_formula *formula, const hx_formula_inputs *inputs, double *derivatives,
                           double *scratch) {
    double *next = scratch;
    for (int32_t i = 0; i < formula->constant_count; i++)
        *next++ = formula->constants[i];
    next = load(&formula->measures, inputs->measures, next);
    next = load(&formula->parameters, inputs->parameters, next);
    next = load(&formula->globals, inputs->globals, next);
    const double *tables = formula->tables->values;
    const hx_instruction *end = formula->instructions + formula->instruction_count;
    for (const hx_instruction *instruction = formula->instructions; instruction < end; instruction++) {
        const int32_t *from = instruction->operands;
        *next++ = hx_op_apply(instruction->op, scratch[from[0]], scratch[from[1]], scratch[from[2]], scratch[from[3]],
                              tables);
    }
    for (int i = 1; i < formula->output_count; i++)
        derivatives[i - 1] = scratch[formula->outputs[i]];
    return scratch[formula->outputs[0]];
}

bool hx_formula_reads_global(const hx_formula *formula, int global) {
    for (int32_t i = 0; i < formula->globals.count; i++)
        if (formula->globals.indices[i] == global)
            return true;
    return false;
}

/* ---- Many at once ---- */

#define INLINE static inline __attribute__((always_inline))

typedef double batch_values[HX_FORMULA_BATCH];

INLINE void apply_to_batch(hx_op op, const int32_t *from, const batch_values *registers, const double *tables,
                           int count, double *restrict result) {
    const double *a = registers[from[0]], *b = registers[from[1]], *c = registers[from[2]], *d = registers[from[3]];
    for (int item = 0; item < count; item++)
        result[item] = hx_op_apply(op, a[item], b[item], c[item], d[item], tables);
}

/* Naming an operation here gives it a loop of its own, which the compiler vectorises. */
INLINE void run_on_batch(const hx_instruction *instruction, const batch_values *registers, const double *tables,
                         int count, double *result) {
#define OWN_LOOP(op)                                                                                                   \
    case op:                                                                                                           \
        apply_to_batch(op, instruction->operands, registers, tables, count, result);                                   \
        return
    switch (instruction->op) {
        OWN_LOOP(HX_OP_ADD);
        OWN_LOOP(HX_OP_MULTIPLY);
        OWN_LOOP(HX_OP_STEP);
        OWN_LOOP(HX_OP_DELTA);
        OWN_LOOP(HX_OP_MIN);
        OWN_LOOP(HX_OP_MAX);
        OWN_LOOP(HX_OP_ABS);
        OWN_LOOP(HX_OP_FLOOR);
        OWN_LOOP(HX_OP_SELECT);
        OWN_LOOP(HX_OP_LOOKUP);
        OWN_LOOP(HX_OP_NEGATE);
        OWN_LOOP(HX_OP_SUBTRACT);
        OWN_LOOP(HX_OP_RECIPROCAL);
        OWN_LOOP(HX_OP_DIVIDE);
        OWN_LOOP(HX_OP_SQRT);
        OWN_LOOP(HX_OP_RSQRT);
        OWN_LOOP(HX_OP_MULTIPLY_ADD);
        OWN_LOOP(HX_OP_MULTIPLY_SUBTRACT);
        OWN_LOOP(HX_OP_SUBTRACT_PRODUCT);
        OWN_LOOP(HX_OP_SELECT_BY_SIGN);
    default:
        apply_to_batch(instruction->op, instruction->operands, registers, tables, count, result);
    }
#undef OWN_LOOP
}

INLINE void fill(double *row, double value) {
    for (int item = 0; item < HX_FORMULA_BATCH; item++)
        row[item] = value;
}

INLINE batch_values *load_rows(const hx_loads *loads, const double *rows, batch_values *next) {
    for (int32_t i = 0; i < loads->count; i++)
        memcpy(next++, rows + loads->indices[i] * HX_FORMULA_BATCH, sizeof *next);
    return next;
}

INLINE void evaluate_batch(const hx_formula *formula, const hx_formula_inputs *inputs, int count, double *energies,
                           double *derivatives, double *scratch) {
    batch_values *next = (batch_values *)scratch;
    const batch_values *registers = (const batch_values *)scratch;
    for (int32_t i = 0; i < formula->constant_count; i++)
        fill(*next++, formula->constants[i]);
    next = load_rows(&formula->measures, inputs->measures, next);
    next = load_rows(&formula->parameters, inputs->parameters, next);
    for (int32_t i = 0; i < formula->globals.count; i++)
        fill(*next++, inputs->globals[formula->globals.indices[i]]);
    for (int32_t i = 0; i < formula->instruction_count; i++, next++) {
        const hx_instruction *instruction = &formula->instructions[i];
        run_on_batch(instruction, registers, formula->tables->values, instruction->is_uniform ? 1 : count, *next);
        if (instruction->is_uniform)
            fill(*next, (*next)[0]);
    }
    for (int i = 0; i < formula->output_count; i++)
        memcpy(i == 0 ? energies : derivatives + (i - 1) * HX_FORMULA_BATCH, registers[formula->outputs[i]],
               count * sizeof(double));
}

/* Without fused multiply-add, wider vectors change no bit. */
#ifdef __x86_64__
__attribute__((target("avx2"))) static void evaluate_wide_batch(const hx_formula *formula,
                                                                const hx_formula_inputs *inputs, int count,
                                                                double *energies, double *derivatives,
                                                                double *scratch) {
    evaluate_batch(formula, inputs, count, energies, derivatives, scratch);
}
#endif

void hx_formula_evaluate_batch(const hx_formula *formula, const hx_formula_inputs *inputs, int count, double *energies,
                               double *derivatives, double *scratch) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        evaluate_wide_batch(formula, inputs, count, energies, derivatives, scratch);
        return;
    }
#endif
    evaluate_batch(formula, inputs, count, energies, derivatives, scratch);
}
