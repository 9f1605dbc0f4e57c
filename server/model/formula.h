/* An energy expression, parsed, differentiated and simplified: what both engines run.
 *
 * A formula is a function of three kinds of input: measures (a distance, an angle, a coordinate), the parameters of
 * one term or pair, and the System's global parameters. It yields the energy and its derivative by each measure. It is
 * immutable, so threads may share it. */
#ifndef HX_MODEL_FORMULA_H
#define HX_MODEL_FORMULA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct hx_formula hx_formula;

/* The numbers of all of a System's tabulated functions and CMAPs. hx_formula_evaluate finds them by itself. */
typedef struct {
    size_t count;
    double *values;
} hx_tables;

typedef struct {
    const double *measures;
    const double *parameters; /* of a pair: all of the first particle's, then all of the second's */
    const double *globals;    /* indexed like hx_system.globals */
} hx_formula_inputs;

/* How many doubles hx_formula_evaluate needs as scratch. */
size_t hx_formula_scratch_size(const hx_formula *formula);

/* Returns the energy, and writes dU/d(measure) for each measure. */
double hx_formula_evaluate(const hx_formula *formula, const hx_formula_inputs *inputs, double *derivatives,
                           double *scratch);

enum { HX_FORMULA_BATCH = 32 };

/* The same bits, several times faster, for `count` terms or pairs at once, from 1 to HX_FORMULA_BATCH. Each measure,
 * parameter, derivative and number of scratch becomes a row of HX_FORMULA_BATCH; the globals are shared. */
void hx_formula_evaluate_batch(const hx_formula *formula, const hx_formula_inputs *inputs, int count, double *energies,
                               double *derivatives, double *scratch);

/* Prints the formula as straight-line statements that are both C and CUDA. They read the arrays `measure`, `parameter`
 * and `global`, and assign `energy` and `derivative[m]`, all of type `real`. Indices are literals; division and
 * functions are the hx_ ones of kernels/physics/real.h; whole powers become products. None of the user's text appears.
 * A formula with tables also reads `tables`, the System's as `real`, through kernels/physics/table.h. */
void hx_formula_print(const hx_formula *formula, FILE *out);

/* Whether the simplified formula still reads the global with this index. */
bool hx_formula_reads_global(const hx_formula *formula, int global);

#endif
