#include "engine/cpu/forces/formula_batch.h"

hx_formula_batch hx_formula_batch_create(hx_build *build, const hx_system *system, const hx_formula *formula,
                                         int measure_count, const hx_parameter_table *table, int sides) {
    hx_formula_batch batch = {
        .formula = formula,
        .table = table,
        .sides = sides,
        .measures = HX_KEEP(build, measure_count, hx_batch_values),
        .parameters = HX_KEEP(build, (size_t)sides * table->column_count, hx_batch_values),
        .derivatives = HX_KEEP(build, measure_count, hx_batch_values),
        .scratch = hx_keep(build, hx_formula_scratch_size(formula), sizeof(hx_batch_values)),
    };
    for (int global = 0; global < system->global_count; global++)
        batch.reads_globals |= hx_formula_reads_global(formula, global);
    for (int item = 0; item < HX_FORMULA_BATCH; item++)
        batch.weights[item] = 1;
    return batch;
}

static bool has_varying_row(const hx_formula_batch *batch) {
    for (int side = 0; batch->table->varying_count > 0 && side < batch->sides; side++)
        for (int item = 0; item < batch->count; item++)
            if (hx_row_varies(batch->table, batch->rows[side][item]))
                return true;
    return false;
}

static void load_parameters(hx_formula_batch *batch, const hx_state *state) {
    const int width = batch->table->column_count;
    for (int side = 0; width > 0 && side < batch->sides; side++) {
        for (int item = 0; item < batch->count; item++) {
            const double *row = hx_state_row(state, batch->table, batch->rows[side][item]);
            for (int p = 0; p < width; p++)
                batch->parameters[side * width + p][item] = row[p];
        }
    }
}

void hx_formula_batch_evaluate(hx_formula_batch *batch, const hx_pass *pass) {
    const bool varies = has_varying_row(batch);
    double energy = 0;
    for (int32_t s = 0; s < pass->state_count; s++) {
        if (s == 0 || varies)
            load_parameters(batch, pass->states[s]);
        if (s == 0 || varies || batch->reads_globals) {
            const hx_formula_inputs inputs = {(double *)batch->measures, (double *)batch->parameters,
                                              pass->states[s]->globals};
            hx_formula_evaluate_batch(batch->formula, &inputs, batch->count, batch->energies,
                                      (double *)batch->derivatives, batch->scratch);
            energy = 0;
            for (int item = 0; item < batch->count; item++)
                energy += batch->weights[item] * batch->energies[item];
        }
        pass->energies[s] += energy;
    }
    if (pass->observe)
        pass->observe(pass->observer, batch);
}
