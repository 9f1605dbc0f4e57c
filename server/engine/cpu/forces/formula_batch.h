/* Up to HX_FORMULA_BATCH terms or pairs, which go through their formula together. */
#ifndef HX_CPU_FORCES_FORMULA_BATCH_H
#define HX_CPU_FORCES_FORMULA_BATCH_H

#include "engine/cpu/forces/pass.h"

typedef double hx_batch_values[HX_FORMULA_BATCH];

typedef struct hx_formula_batch {
    const hx_formula *formula;
    const hx_parameter_table *table;
    int sides; /* how many of the table's rows an item takes: 2 for a pair */
    bool reads_globals;
    int count;
    hx_batch_values *measures;
    int32_t rows[2][HX_FORMULA_BATCH]; /* by side */
    hx_batch_values *parameters;
    hx_batch_values weights; /* of the energies; 1 unless the caller sets them */
    hx_batch_values energies;
    hx_batch_values *derivatives;
    double *scratch;
} hx_formula_batch;

hx_formula_batch hx_formula_batch_create(hx_build *build, const hx_system *system, const hx_formula *formula,
                                         int measure_count, const hx_parameter_table *table, int sides);

/* Takes the parameters of `rows` from each state. Adds the weighted energies to each of the pass's states, and leaves
 * the last state's energies and derivatives. */
void hx_formula_batch_evaluate(hx_formula_batch *batch, const hx_pass *pass);

#endif
