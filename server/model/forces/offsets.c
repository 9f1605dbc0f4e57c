#include "model/forces/offsets.h"

void hx_add_offset(hx_charge_lj *values, const hx_offset *offset, const double *globals) {
    const double amount = globals[offset->global];
    values->charge += amount * offset->scale.charge;
    values->sigma += amount * offset->scale.sigma;
    values->epsilon += amount * offset->scale.epsilon;
}

static void apply_offsets(hx_charge_lj *values, const hx_offset *offsets, int32_t count, const double *globals) {
    for (int32_t i = 0; i < count; i++)
        hx_add_offset(&values[offsets[i].target], &offsets[i], globals);
    for (int32_t i = 0; i < count; i++) {
        double *epsilon = &values[offsets[i].target].epsilon;
        *epsilon = *epsilon < 0 && *epsilon >= -HX_EPSILON_ROUNDING ? 0 : *epsilon;
    }
}

void hx_state_particles(const hx_state *state, hx_charge_lj *particles) {
    const hx_nonbonded_force *force = &state->system->forces[state->system->nonbonded_index].nonbonded;
    hx_state_table(state, &force->particle_table, (double *)particles);
    apply_offsets(particles, force->particle_offsets, force->particle_offset_count, state->globals);
}

void hx_state_exceptions(const hx_state *state, hx_charge_lj *exceptions) {
    const hx_nonbonded_force *force = &state->system->forces[state->system->nonbonded_index].nonbonded;
    hx_state_table(state, &force->exception_table, (double *)exceptions);
    apply_offsets(exceptions, force->exception_offsets, force->exception_offset_count, state->globals);
}
