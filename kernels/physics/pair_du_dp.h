/* The derivatives of NonbondedForce's energy by its parameters. A real3 holds charge, sigma and epsilon, or the
 * derivatives by them. Particles mix as sigma = (sigma_i + sigma_j) / 2 and epsilon = sqrt(epsilon_i epsilon_j). */
#ifndef HX_PHYSICS_PAIR_DU_DP_H
#define HX_PHYSICS_PAIR_DU_DP_H

#include "physics/pair.h"

/* How pairs inside the cutoff interact. */
typedef struct {
    real alpha;            /* Ewald's, or 0 */
    real curvature, shift; /* of the reaction field, or 0 */
    real switch_distance;  /* negative: none */
    real inverse_switch_width;
} hx_pair_rule;

/* By the pair's own product of charges, sigma and epsilon; the second is for an epsilon of 1. */
HX_FN real3 hx_bare_pair_du_dp(real sigma, real inverse_r) {
    const real ratio = sigma * inverse_r, ratio2 = ratio * ratio, ratio5 = ratio2 * ratio2 * ratio;
    const real ratio6 = ratio5 * ratio;
    return hx_real3((real)HX_COULOMB * inverse_r, hx_fma(48, ratio6, -24) * ratio5 * inverse_r,
                    4 * hx_fma(ratio6, ratio6, -ratio6));
}

HX_FN real3 hx_exception_du_dp(real3 exception, real r2) {
    real3 du_dp = hx_bare_pair_du_dp(exception.y, hx_rsqrt(r2));
    du_dp.y = exception.z == 0 ? 0 : du_dp.y * exception.z;
    return du_dp;
}

/* The same as hx_bare_pair_du_dp, screened and switched. */
HX_FN real3 hx_pair_du_dp(const hx_pair_rule *rule, real sigma, real r2) {
    const real inverse_r = hx_rsqrt(r2), qq = (real)HX_COULOMB;
    real3 du_dp = hx_bare_pair_du_dp(sigma, inverse_r);
    if (rule->switch_distance >= 0)
        du_dp = hx_scale(du_dp, hx_switched(hx_pair_make(1, 0), r2 * inverse_r, inverse_r, rule->switch_distance,
                                            rule->inverse_switch_width)
                                    .energy);
    du_dp.x = rule->alpha > 0 ? hx_ewald_direct(qq, r2, inverse_r, rule->alpha).energy
                              : hx_reaction_field(qq, r2, inverse_r, rule->curvature, rule->shift).energy;
    return du_dp;
}

/* Adds a pair to one of its particles' sums. A partner's parameter that is 0 adds nothing, even at r = 0. */
HX_FN real3 hx_add_partner(real3 sums, real3 pair_du_dp, real charge, real root_epsilon) {
    if (charge != 0)
        sums.x = hx_fma(charge, pair_du_dp.x, sums.x);
    if (root_epsilon != 0) {
        sums.y = hx_fma(root_epsilon, pair_du_dp.y, sums.y);
        sums.z = hx_fma(root_epsilon, pair_du_dp.z, sums.z);
    }
    return sums;
}

/* What an exception's partner takes from the potential of the mesh at a particle. */
HX_FN real hx_excluded_potential(real charge, real r2, real alpha) {
    return hx_ewald_excluded((real)HX_COULOMB * charge, r2, alpha).energy;
}

/* From a particle's sums, the first of which is the potential, to its derivatives. The root of epsilon has no
 * derivative at 0, and is taken as flat there. */
HX_FN real3 hx_particle_du_dp(real3 sums, real charge, real root_epsilon, real alpha) {
    const real by_charge = hx_fma(-(real)(HX_COULOMB * HX_TWO_OVER_SQRT_PI) * alpha, charge, sums.x);
    if (root_epsilon == 0)
        return hx_real3(by_charge, 0, 0);
    return hx_real3(by_charge, sums.y * root_epsilon / 2, hx_div(sums.z, 2 * root_epsilon));
}

#endif
