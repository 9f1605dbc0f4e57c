/* An ATMForce's formula, as both engines apply it on the host. */
#ifndef HX_ENGINE_ATM_ENERGY_H
#define HX_ENGINE_ATM_ENERGY_H

#include "model/forces/atm.h"

/* Returns the energy, and writes what each frame's forces are multiplied by. `scratch` is the formula's. */
double hx_atm_energy(const hx_atm_force *atm, const double *globals, const double u[HX_ATM_FRAMES],
                     double weights[HX_ATM_FRAMES], double *scratch);

#endif
