/* One thermodynamic state of a System, with the energy terms that follow from it and exert no force. Immutable. */
#ifndef HX_MODEL_STATE_H
#define HX_MODEL_STATE_H

#include "model/system.h"

typedef struct {
    const hx_system *system;
    double temperature;
    double pressure; /* bar; 0 without a barostat */
    double *globals; /* [system->global_count] */
    /* Force f adds constant_energies[f] + volume_coefficients[f] / V to its energy. The first is Ewald's self energy;
     * the second holds the long-range corrections and the background that neutralises a net charge. */
    double *constant_energies;
    double *volume_coefficients;
} hx_state;

/* Copies `globals`. The System must outlive the state. */
hx_status hx_state_create(const hx_system *system, double temperature, double pressure, const double *globals,
                          hx_state **state, hx_error *error);
void hx_state_free(hx_state *state);

/* The NonbondedForce's parameters with their offsets applied: [atom_count] and [exception_count]. The System must
 * have one. */
void hx_state_particles(const hx_state *state, hx_charge_lj *particles);
void hx_state_exceptions(const hx_state *state, hx_charge_lj *exceptions);

#endif
