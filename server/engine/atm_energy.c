#include "engine/atm_energy.h"

#include "physics/atm.h"

double hx_atm_energy(const hx_atm_force *atm, const double *globals, const double u[HX_ATM_FRAMES],
                     double weights[HX_ATM_FRAMES], double *scratch) {
    const double bounded[HX_ATM_FRAMES] = {hx_atm_bounded(u[0]), hx_atm_bounded(u[1])};
    double energy = hx_formula_evaluate(atm->formula, &(hx_formula_inputs){bounded, NULL, globals}, weights, scratch);
    for (int frame = 0; frame < HX_ATM_FRAMES; frame++) {
        if (hx_atm_overflows(bounded[frame], weights[frame]))
            energy = INFINITY;
        weights[frame] = hx_atm_weight(bounded[frame], weights[frame], HX_ATM_LARGEST_ENERGY);
    }
    return energy;
}
