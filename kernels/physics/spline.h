/* The B-splines of order 5 with which PME spreads a charge. An atom at grid coordinate n + t, with t in [0, 1], gives
 * weights[k] to point n + k, as in OpenMM. */
#ifndef HX_PHYSICS_SPLINE_H
#define HX_PHYSICS_SPLINE_H

#include "physics/real.h"

enum { HX_SPLINE_ORDER = 5 };

/* The second weight, and by symmetry in 1 - t the fourth. */
HX_FN real hx_spline_shoulder(real t) {
    const real sixth = (real)(1.0 / 6);
    return hx_fma(t, hx_fma(t, hx_fma(t, hx_fma(t, -sixth, (real)0.5), (real)-0.25), (real)-0.5), (real)(11.0 / 24));
}

HX_FN void hx_spline_weights(real t, real weights[HX_SPLINE_ORDER]) {
    const real u = 1 - t;
    const real hump = t * u;
    weights[0] = (u * u) * (u * u) * (real)(1.0 / 24);
    weights[1] = hx_spline_shoulder(t);
    weights[2] = hx_fma(hump, hx_fma(hump, (real)0.25, (real)0.5), (real)(11.0 / 24));
    weights[3] = hx_spline_shoulder(u);
    weights[4] = (t * t) * (t * t) * (real)(1.0 / 24);
}

HX_FN real hx_spline_shoulder_derivative(real t) {
    return hx_fma(t, hx_fma(t, hx_fma(t, (real)(-2.0 / 3), (real)1.5), (real)-0.5), (real)-0.5);
}

/* The derivatives of the weights in t. */
HX_FN void hx_spline_derivatives(real t, real derivatives[HX_SPLINE_ORDER]) {
    const real u = 1 - t;
    derivatives[0] = u * u * u * (real)(-1.0 / 6);
    derivatives[1] = hx_spline_shoulder_derivative(t);
    derivatives[2] = hx_fma(t, u, 1) * ((real)0.5 - t);
    derivatives[3] = -hx_spline_shoulder_derivative(u);
    derivatives[4] = t * t * t * (real)(1.0 / 6);
}

#endif
