#include "model/state.h"

#include "model/long_range.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double coulomb_constant = 138.93545764438198; /* kJ nm / (mol e^2) */

static void add_offset(hx_charge_lj *values, const hx_offset *offset, const double *globals) {
    const double amount = globals[offset->global];
    values->charge += amount * offset->scale.charge;
    values->sigma += amount * offset->scale.sigma;
    values->epsilon += amount * offset->scale.epsilon;
}

/* Offsets that cancel an epsilon can leave it a rounding error below zero, where its square root would be NaN. */
static const double epsilon_rounding = 1e-12;

static void apply_offsets(hx_charge_lj *values, const hx_offset *offsets, int32_t count, const double *globals) {
    for (int32_t i = 0; i < count; i++)
        add_offset(&values[offsets[i].target], &offsets[i], globals);
    for (int32_t i = 0; i < count; i++) {
        double *epsilon = &values[offsets[i].target].epsilon;
        *epsilon = *epsilon < 0 && *epsilon >= -epsilon_rounding ? 0 : *epsilon;
    }
}

void hx_state_particles(const hx_state *state, hx_charge_lj *particles) {
    const hx_nonbonded_force *force = &state->system->forces[state->system->nonbonded_index].nonbonded;
    memcpy(particles, force->particles, state->system->atom_count * sizeof *particles);
    apply_offsets(particles, force->particle_offsets, force->particle_offset_count, state->globals);
}

void hx_state_exceptions(const hx_state *state, hx_charge_lj *exceptions) {
    const hx_nonbonded_force *force = &state->system->forces[state->system->nonbonded_index].nonbonded;
    if (force->exception_count > 0)
        memcpy(exceptions, force->exceptions, force->exception_count * sizeof *exceptions);
    apply_offsets(exceptions, force->exception_offsets, force->exception_offset_count, state->globals);
}

/* Visits only the atoms with offsets, so that a long ladder on a large System stays cheap. */
static void add_nonbonded_terms(hx_build *build, hx_state *state, int index) {
    const hx_nonbonded_force *force = &state->system->forces[index].nonbonded;
    double sum = force->charge_sum, square_sum = force->charge_square_sum;
    for (int32_t i = 0; i < force->particle_offset_count;) {
        const int32_t atom = force->particle_offsets[i].target;
        const hx_charge_lj base = force->particles[atom];
        hx_charge_lj now = base;
        while (i < force->particle_offset_count && force->particle_offsets[i].target == atom)
            add_offset(&now, &force->particle_offsets[i++], state->globals);
        if (!isfinite(now.charge + now.sigma + now.epsilon) || now.epsilon < -epsilon_rounding)
            hx_build_fail(build, HX_BAD_INPUT,
                          "these parameters give atom %d a charge of %g, sigma %g and epsilon %g: "
                          "all must be finite, and epsilon not negative",
                          atom, now.charge, now.sigma, now.epsilon);
        sum += now.charge - base.charge;
        square_sum += (now.charge - base.charge) * (now.charge + base.charge);
    }
    state->volume_coefficients[index] = force->dispersion_coefficient;
    if (force->method != HX_PME)
        return;
    const double alpha = force->ewald_alpha;
    state->constant_energies[index] = -coulomb_constant * alpha / sqrt(M_PI) * square_sum;
    state->volume_coefficients[index] -= coulomb_constant * M_PI * sum * sum / (2 * alpha * alpha);
}

static void fill_state(hx_build *build, void *argument) {
    hx_state *state = argument;
    const hx_system *system = state->system;
    if (!isfinite(state->temperature) || state->temperature <= 0)
        hx_build_fail(build, HX_BAD_INPUT, "the temperature is %g K, but must be positive", state->temperature);
    if (!isfinite(state->pressure))
        hx_build_fail(build, HX_BAD_INPUT, "the pressure is %g bar, but must be finite", state->pressure);
    for (int i = 0; i < system->global_count; i++)
        if (!isfinite(state->globals[i]))
            hx_build_fail(build, HX_BAD_INPUT, "%.80s is %g, but must be finite", system->globals[i].name,
                          state->globals[i]);
    for (int f = 0; f < system->force_count; f++) {
        const hx_force *force = &system->forces[f];
        build->place = force->type;
        if (force->kind == HX_FORCE_NONBONDED)
            add_nonbonded_terms(build, state, f);
        else if (force->kind == HX_FORCE_PAIRS && force->pairs.long_range)
            state->volume_coefficients[f] = hx_long_range_coefficient(build, &force->pairs, state->globals);
    }
}

hx_status hx_state_create(const hx_system *system, double temperature, double pressure, const double *globals,
                          hx_state **state, hx_error *error) {
    *state = NULL;
    hx_state *made = calloc(1, sizeof *made + (system->global_count + 2 * system->force_count) * sizeof(double));
    if (!made)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    made->system = system;
    made->temperature = temperature;
    made->pressure = system->barostat.kind == HX_BAROSTAT_NONE ? 0 : pressure;
    made->globals = (double *)(made + 1);
    made->constant_energies = made->globals + system->global_count;
    made->volume_coefficients = made->constant_energies + system->force_count;
    for (int i = 0; i < system->global_count; i++)
        made->globals[i] = globals[i];
    const hx_status status = hx_build_run(fill_state, made, NULL, error);
    if (status == HX_OK)
        *state = made;
    else
        free(made);
    return status;
}

void hx_state_free(hx_state *state) {
    free(state);
}
