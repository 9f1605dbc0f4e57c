/* The derivatives of a System's energy by its parameters, as one thread evaluates them. */
#ifndef HX_CPU_FORCES_DU_DP_H
#define HX_CPU_FORCES_DU_DP_H

#include "engine/cpu/forces/pass.h"
#include "model/derivatives.h"

typedef struct hx_cpu_du_dp hx_cpu_du_dp;

hx_cpu_du_dp *hx_cpu_du_dp_create(hx_build *build, const hx_derivatives *derivatives);

/* Writes a row of du/dp. Virtual sites must be in place. */
void hx_cpu_du_dp_evaluate(hx_cpu_du_dp *all, const real3 *positions, const hx_box *box, int32_t set, double *row);

/* NonbondedForce's share. The result lasts until the next call. */
typedef struct hx_cpu_nonbonded_du_dp hx_cpu_nonbonded_du_dp;
hx_cpu_nonbonded_du_dp *hx_cpu_nonbonded_du_dp_create(hx_build *build, const hx_derivatives *derivatives);
const hx_nonbonded_du_dp *hx_cpu_nonbonded_du_dp_find(hx_cpu_nonbonded_du_dp *nonbonded, const hx_pass *pass);

#endif
