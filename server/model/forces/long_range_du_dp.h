/* The derivatives of long_range.h's coefficients. */
#ifndef HX_MODEL_FORCES_LONG_RANGE_DU_DP_H
#define HX_MODEL_FORCES_LONG_RANGE_DU_DP_H

#include "model/derivatives.h"

/* Writes NonbondedForce's by the state's particle table. Like the coefficient, they take the globals' defaults. */
void hx_dispersion_du_dp(hx_build *build, const hx_state *state, hx_charge_lj *by_particles);

/* Adds a CustomNonbondedForce's by its table, [atom_count][column_count], and by each global that has a place, at that
 * place. Either may be NULL. A derivative whose integral does not converge is NaN. */
void hx_long_range_du_dp(hx_build *build, const hx_state *state, const hx_derived_force *derived, double *by_table,
                         const ptrdiff_t *global_places, double *by_globals);

#endif
