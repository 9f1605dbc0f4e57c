#include "engine/cpu/batch.h"

hx_batch hx_batch_create(hx_build *build, const hx_system *system, const hx_formula *formula, int measure_count,
                         int parameter_count) {
    hx_batch batch = {
        .formula = formula,
        .measures = HX_KEEP(build, measure_count, hx_lanes),
        .parameters = HX_KEEP(build, parameter_count, hx_lanes),
        .slopes = HX_KEEP(build, measure_count, hx_lanes),
        .scratch = hx_keep(build, hx_formula_scratch_size(formula), sizeof(hx_lanes)),
    };
    for (int global = 0; global < system->global_count; global++)
        batch.reads_globals |= hx_formula_reads_global(formula, global);
    for (int lane = 0; lane < HX_FORMULA_LANES; lane++)
        batch.weights[lane] = 1;
    return batch;
}

void hx_batch_evaluate(hx_batch *batch, const hx_pass *pass) {
    double energy = 0;
    for (int32_t s = 0; s < pass->state_count; s++) {
        if (s == 0 || batch->reads_globals) {
            const hx_formula_inputs inputs = {(double *)batch->measures, (double *)batch->parameters,
                                              pass->states[s]->globals};
            hx_formula_evaluate_lanes(batch->formula, &inputs, batch->count, batch->energies, (double *)batch->slopes,
                                      batch->scratch);
            energy = 0;
            for (int lane = 0; lane < batch->count; lane++)
                energy += batch->weights[lane] * batch->energies[lane];
        }
        pass->energies[s] += energy;
    }
}
