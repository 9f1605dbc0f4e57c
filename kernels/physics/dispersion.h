/* LJPME's split of the term -c6 / r^6. The mesh sums -c6 (1 - g) / r^6 over all pairs, with z = (alpha r)^2 and
 * g = exp(-z) (1 + z + z^2 / 2). These terms take that out again, for pairs that are within the cutoff or excluded. */
#ifndef HX_PHYSICS_DISPERSION_H
#define HX_PHYSICS_DISPERSION_H

#include "physics/pair.h"

/* c6 (1 - g) / r^6, for a pair that Lennard-Jones acts on. Close in it loses digits, but only of a size that is nothing
 * beside the repulsion; so it may stop changing there, and stays finite. */
HX_FN hx_pair_term hx_dispersion_direct(real c6, real r2, real alpha) {
    const real z = hx_max(alpha * alpha * r2, (real)1e-3), inverse_r2 = hx_div(alpha * alpha, z);
    const real decay = hx_exp(-z), rest = 1 - decay * hx_fma(z, hx_fma(z, (real)0.5, 1), 1);
    const real attraction = c6 * inverse_r2 * inverse_r2 * inverse_r2;
    return hx_pair_make(attraction * rest, attraction * inverse_r2 * hx_fma(-decay * z, z * z, 6 * rest));
}

/* The same for an excluded pair, exact to rounding down to r = 0: 1 - g is exp(-z) times the rest of exp(z)'s series.
 */
HX_FN hx_pair_term hx_dispersion_excluded(real c6, real r2, real alpha) {
    const real alpha2 = alpha * alpha, z = alpha2 * r2;
    if (!(z < 1))
        return hx_dispersion_direct(c6, r2, alpha);
    real tail = 1; /* becomes the sum over n of 4! z^n / (n + 4)! */
    HX_UNROLL
    for (int n = sizeof(real) == 4 ? 12 : 19; n > 4; n--)
        tail = hx_fma(tail * z, (real)1 / (real)n, 1);
    const real peak = c6 * alpha2 * alpha2 * alpha2 * hx_exp(-z);
    return hx_pair_make(peak * hx_fma(tail, z * (real)(1.0 / 24), (real)(1.0 / 6)), peak * alpha2 * tail * (real)0.25);
}

/* The mesh's influence function, over alpha^3 / volume, at a wave with b = pi |m| / alpha. */
HX_FN real hx_dispersion_influence(real b2) {
    const real root_pi = (real)(2 / HX_TWO_OVER_SQRT_PI), b = hx_sqrt(b2);
    const real shape = hx_fma(hx_fma(-2, b2, 1), hx_exp(-b2), 2 * root_pi * b2 * b * hx_erfc(b));
    return -root_pi * (real)(HX_PI / 3) * shape;
}

#endif
