/* The built-in pair interactions. `qq` is the product of two charges and HX_COULOMB. */
#ifndef HX_PHYSICS_PAIR_H
#define HX_PHYSICS_PAIR_H

#include "physics/real.h"

/* The force on atom i is force_over_r * (xi - xj). */
typedef struct {
    real energy;
    real force_over_r;
} hx_pair_term;

HX_FN hx_pair_term hx_pair_make(real energy, real force_over_r) {
    const hx_pair_term term = {energy, force_over_r};
    return term;
}

HX_FN hx_pair_term hx_pair_add(hx_pair_term a, hx_pair_term b) {
    return hx_pair_make(a.energy + b.energy, a.force_over_r + b.force_over_r);
}

/* 4 epsilon ((sigma / r)^12 - (sigma / r)^6) */
HX_FN hx_pair_term hx_lennard_jones(real sigma, real four_epsilon, real inverse_r2) {
    const real ratio2 = sigma * sigma * inverse_r2;
    const real ratio6 = ratio2 * ratio2 * ratio2;
    const real attraction = four_epsilon * ratio6;
    return hx_pair_make(hx_fma(attraction, ratio6, -attraction), attraction * hx_fma(12, ratio6, -6) * inverse_r2);
}

/* Multiplies a term by 1 - 10 t^3 + 15 t^4 - 6 t^5, where t = (r - start) / width runs from 0 to 1 at the cutoff. */
HX_FN hx_pair_term hx_switched(hx_pair_term term, real r, real inverse_r, real start, real inverse_width) {
    const real t = hx_max((r - start) * inverse_width, 0);
    const real value = hx_fma(t * t * t, hx_fma(t, hx_fma(t, -6, 15), -10), 1);
    const real hump = hx_fma(-t, t, t);
    const real fall = 30 * inverse_width * hump * hump;
    return hx_pair_make(term.energy * value, hx_fma(term.energy * fall, inverse_r, term.force_over_r * value));
}

HX_FN hx_pair_term hx_coulomb(real qq, real inverse_r) {
    const real energy = qq * inverse_r;
    return hx_pair_make(energy, energy * inverse_r * inverse_r);
}

/* The two constants of hx_reaction_field. */
HX_FN double hx_reaction_field_curvature(double cutoff, double dielectric) {
    return (dielectric - 1) / ((2 * dielectric + 1) * cutoff * cutoff * cutoff);
}

HX_FN double hx_reaction_field_shift(double cutoff, double dielectric) {
    return 3 * dielectric / ((2 * dielectric + 1) * cutoff);
}

/* qq (1 / r + curvature r^2 - shift) */
HX_FN hx_pair_term hx_reaction_field(real qq, real r2, real inverse_r, real curvature, real shift) {
    return hx_pair_make(qq * (hx_fma(curvature, r2, inverse_r) - shift),
                        qq * hx_fma(inverse_r * inverse_r, inverse_r, -2 * curvature));
}

/* qq erfc(alpha r) / r */
HX_FN hx_pair_term hx_ewald_direct(real qq, real r2, real inverse_r, real alpha) {
    const real x = alpha * r2 * inverse_r;
    const real screened = hx_erfc(x) * inverse_r;
    const real derivative = hx_fma((real)HX_TWO_OVER_SQRT_PI * alpha, hx_exp(-x * x), screened);
    return hx_pair_make(qq * screened, qq * derivative * inverse_r * inverse_r);
}

/* The sum over n of (-z)^n / (n! (2 n + first)), to n = 10. */
HX_FN real hx_erf_series(real z, int first) {
    real sum = 0;
    real factorial = 3628800;
    HX_UNROLL
    for (int n = 10; n >= 0; n--) {
        sum = hx_fma(sum, -z, 1 / (factorial * (real)(2 * n + first)));
        factorial /= (real)(n > 0 ? n : 1);
    }
    return sum;
}

/* -qq erf(alpha r) / r, which takes an excluded pair out of the reciprocal sum. Close in, where the closed form of the
 * force cancels, a series that is exact to rounding stands in for it, down to r = 0. */
HX_FN hx_pair_term hx_ewald_excluded(real qq, real r2, real alpha) {
    const real series_limit = sizeof(real) == 4 ? 1 : (real)0.125;
    const real z = alpha * alpha * r2;
    const real peak = (real)HX_TWO_OVER_SQRT_PI * alpha;
    if (z < series_limit)
        return hx_pair_make(-qq * peak * hx_erf_series(z, 1), -2 * qq * peak * alpha * alpha * hx_erf_series(z, 3));
    const real inverse_r = hx_rsqrt(r2);
    const real smooth = hx_erf(alpha * r2 * inverse_r) * inverse_r;
    return hx_pair_make(-qq * smooth, qq * hx_fma(peak, hx_exp(-z), -smooth) * inverse_r * inverse_r);
}

#endif
