/* A force with a formula goes through its ordinary evaluation, and each batch of its terms or pairs then goes through
 * the derived formula too. */
#include "engine/cpu/forces/du_dp.h"

#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/formula_batch.h"
#include "engine/cpu/forces/potential.h"

#include <string.h>

typedef struct {
    const hx_derivatives *derivatives;
    const hx_force *force;
    const hx_derived_force *derived;
    hx_demand demand;
    void *evaluator; /* of the type that its kind has */
    hx_batch_values *du_dp;
    double *scratch;
    /* While a pass runs: */
    const hx_state *state;
    double *row;
} formula_du_dp;

struct hx_cpu_du_dp {
    const hx_derivatives *derivatives;
    int formula_count;
    formula_du_dp *formulas;
    hx_cpu_nonbonded_du_dp *nonbonded; /* or NULL */
};

/* An inert atom's energy is zero, but its derivatives by its own parameters need not be. */
static const hx_force *without_inert_atoms(hx_build *build, const hx_system *system, const hx_force *force) {
    hx_force *copy = hx_keep_copy(build, force, 1, sizeof *force);
    copy->pairs.inert = HX_KEEP(build, system->atom_count, bool);
    return copy;
}

static formula_du_dp create_formula(hx_build *build, const hx_derivatives *derivatives, int f) {
    const hx_system *system = derivatives->system;
    const hx_derived_force *derived = &derivatives->derived[f];
    formula_du_dp made = {
        .derivatives = derivatives,
        .force = &system->forces[f],
        .derived = derived,
        .demand = derivatives->demands[f],
        .du_dp = HX_KEEP(build, derived->sides * derived->table->column_count + derived->global_count, hx_batch_values),
        .scratch = hx_keep(build, hx_formula_scratch_size(derived->formula), sizeof(hx_batch_values)),
    };
    const bool by_atom_parameters = derived->sides == 2 && made.demand.table_at != HX_NOT_WANTED;
    made.evaluator = hx_cpu_force_kinds[made.force->kind]->create(
        build, system, by_atom_parameters ? without_inert_atoms(build, system, made.force) : made.force);
    return made;
}

hx_cpu_du_dp *hx_cpu_du_dp_create(hx_build *build, const hx_derivatives *derivatives) {
    const hx_system *system = derivatives->system;
    hx_cpu_du_dp *all = HX_KEEP(build, 1, hx_cpu_du_dp);
    all->derivatives = derivatives;
    all->formulas = HX_KEEP(build, system->force_count, formula_du_dp);
    for (int f = 0; f < system->force_count; f++)
        if (derivatives->derived[f].formula)
            all->formulas[all->formula_count++] = create_formula(build, derivatives, f);
    if (system->nonbonded_index >= 0)
        all->nonbonded = hx_cpu_nonbonded_du_dp_create(build, derivatives);
    return all;
}

static void add_item(const formula_du_dp *of, const hx_formula_batch *batch, int item) {
    const hx_derived_force *derived = of->derived;
    const int columns = derived->table->column_count;
    const double weight = batch->weights[item];
    bool inert[2] = {false, false};
    for (int side = 0; derived->sides == 2 && side < 2; side++)
        inert[side] = of->force->pairs.inert[batch->rows[side][item]];
    for (int side = 0; of->demand.table_at != HX_NOT_WANTED && side < derived->sides; side++) {
        double *sums = of->row + of->demand.table_at + (size_t)batch->rows[side][item] * columns;
        for (int column = 0; !inert[1 - side] && column < columns; column++)
            sums[column] += weight * of->du_dp[side * columns + column][item];
    }
    for (int i = 0; !inert[0] && !inert[1] && i < derived->global_count; i++) {
        const ptrdiff_t place = of->derivatives->global_places[derived->globals[i]];
        if (place != HX_NOT_WANTED)
            of->row[place] += weight * of->du_dp[derived->sides * columns + i][item];
    }
}

static void add_batch(void *observer, const hx_formula_batch *batch) {
    const formula_du_dp *of = observer;
    const hx_formula_inputs inputs = {(double *)batch->measures, (double *)batch->parameters, of->state->globals};
    hx_batch_values energies;
    hx_formula_evaluate_batch(of->derived->formula, &inputs, batch->count, energies, (double *)of->du_dp, of->scratch);
    for (int item = 0; item < batch->count; item++)
        add_item(of, batch, item);
}

static void add_formula(formula_du_dp *of, hx_pass pass, double *row) {
    of->state = pass.states[0];
    of->row = row;
    pass.observe = add_batch;
    pass.observer = of;
    hx_cpu_force_kinds[of->force->kind]->add(of->evaluator, &pass);
}

void hx_cpu_du_dp_evaluate(hx_cpu_du_dp *all, const real3 *positions, const hx_box *box, int32_t set, double *row) {
    const hx_derivatives *derivatives = all->derivatives;
    double energy = 0;
    hx_pass pass = hx_pass_begin(positions, box, &derivatives->states[set], 1);
    pass.energies = &energy;
    memset(row, 0, derivatives->width * sizeof *row);
    for (int i = 0; i < all->formula_count; i++)
        add_formula(&all->formulas[i], pass, row);
    hx_derivatives_finish(derivatives, set, derivatives->system->periodic ? hx_cpu_box_volume(box) : 0,
                          all->nonbonded ? hx_cpu_nonbonded_du_dp_find(all->nonbonded, &pass) : NULL, row);
}
