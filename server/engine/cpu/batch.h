/* Up to HX_FORMULA_LANES terms or pairs, which go through their formula together. */
#ifndef HX_ENGINE_CPU_BATCH_H
#define HX_ENGINE_CPU_BATCH_H

#include "engine/cpu/pass.h"

typedef double hx_lanes[HX_FORMULA_LANES];

typedef struct hx_batch {
    const hx_formula *formula;
    const hx_parameter_table *table;
    int sides; /* how many of the table's rows a lane takes: 2 for a pair */
    bool reads_globals;
    int count;
    hx_lanes *measures;
    int32_t rows[2][HX_FORMULA_LANES]; /* by side */
    hx_lanes *parameters;
    hx_lanes weights; /* of the energies; 1 unless the caller sets them */
    hx_lanes energies;
    hx_lanes *derivatives;
    double *scratch;
} hx_batch;

hx_batch hx_batch_create(hx_build *build, const hx_system *system, const hx_formula *formula, int measure_count,
                         const hx_parameter_table *table, int sides);

/* Takes the parameters of `rows` from each state. Adds the weighted energies to each of the pass's states, and leaves
 * the last state's energies and derivatives. */
void hx_batch_evaluate(hx_batch *batch, const hx_pass *pass);

#endif
