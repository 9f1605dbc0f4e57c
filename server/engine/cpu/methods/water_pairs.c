#include "engine/cpu/methods/water_pairs.h"

#include "engine/pair_classes.h"
#include "engine/waters.h"

#include <string.h>

typedef struct {
    const hx_pair_force *force;
    hx_pair_classes classes;
    double *parameters, *scratch;
} custom_force;

struct hx_water_pairs {
    const hx_state *state;
    hx_water_field field;
    hx_charge_lj *particles; /* with the root of four times epsilon */
    int custom_count;
    custom_force *customs;
};

static custom_force create_custom(hx_build *build, int32_t atom_count, const hx_pair_force *force) {
    hx_pair_classes classes = hx_classify_atoms(build, atom_count, force);
    classes.of_atom = hx_keep_copy(build, classes.of_atom, atom_count, sizeof(int32_t));
    classes.weights = hx_keep_copy(build, classes.weights, (size_t)classes.count * classes.count, sizeof(int32_t));
    return (custom_force){force, classes, HX_KEEP(build, 2 * (size_t)force->parameter_count, double),
                          HX_KEEP(build, hx_formula_scratch_size(force->formula), double)};
}

hx_water_pairs *hx_water_pairs_create(hx_build *build, const hx_system *system) {
    hx_water_pairs *pairs = HX_KEEP(build, 1, hx_water_pairs);
    pairs->field = hx_water_field_of(system);
    pairs->particles = HX_KEEP(build, system->atom_count, hx_charge_lj);
    pairs->customs = HX_KEEP(build, system->force_count, custom_force);
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        if (force->kind == HX_FORCE_PAIRS && force->pairs.method == HX_CUTOFF_PERIODIC)
            pairs->customs[pairs->custom_count++] = create_custom(build, system->atom_count, &force->pairs);
    return pairs;
}

void hx_water_pairs_load(hx_water_pairs *pairs, const hx_state *state) {
    pairs->state = state;
    if (pairs->field.cutoff == 0)
        return;
    hx_state_particles(state, pairs->particles);
    for (int32_t atom = 0; atom < state->system->atom_count; atom++)
        pairs->particles[atom].epsilon = 2 * sqrt(pairs->particles[atom].epsilon);
}

/* The lower atom is the formula's first, so that a pair has one energy even if the formula is not symmetric. */
static double custom_energy(const custom_force *custom, const hx_state *state, int32_t low, int32_t high, double r2) {
    const hx_pair_force *force = custom->force;
    const hx_pair_classes *classes = &custom->classes;
    const int32_t weight = classes->weights[classes->of_atom[low] * classes->count + classes->of_atom[high]];
    if (weight == 0 || r2 >= force->cutoff * force->cutoff)
        return 0;
    const size_t bytes = force->parameter_count * sizeof(double);
    if (bytes > 0) {
        memcpy(custom->parameters, hx_state_row(state, &force->table, low), bytes);
        memcpy(custom->parameters + force->parameter_count, hx_state_row(state, &force->table, high), bytes);
    }
    const double r = sqrt(r2);
    double derivative;
    const hx_formula_inputs inputs = {&r, custom->parameters, state->globals};
    hx_pair_term term = {weight * hx_formula_evaluate(force->formula, &inputs, &derivative, custom->scratch), 0};
    if (force->switch_distance >= 0)
        term = hx_switched(term, r, 0, force->switch_distance, 1 / (force->cutoff - force->switch_distance));
    return term.energy;
}

double hx_water_pairs_energy(hx_water_pairs *pairs, int32_t i, int32_t j, double r2) {
    const hx_charge_lj a = pairs->particles[i], b = pairs->particles[j];
    double energy = hx_water_pair(&pairs->field, r2, HX_COULOMB * a.charge * b.charge, (a.sigma + b.sigma) / 2,
                                  a.epsilon * b.epsilon);
    for (const custom_force *custom = pairs->customs; custom < pairs->customs + pairs->custom_count; custom++)
        energy += custom_energy(custom, pairs->state, i < j ? i : j, i < j ? j : i, r2);
    return hx_water_bounded(energy);
}
