/* Distances, angles and dihedrals with their gradients, and the minimum image. Where a measure has no gradient (at
 * r = 0, or for atoms in a line), the gradient given is zero. */
#ifndef HX_PHYSICS_GEOMETRY_H
#define HX_PHYSICS_GEOMETRY_H

#include "physics/real.h"

/* A squared length below this counts as zero, so that its reciprocal is safe in float. */
#define HX_TINY_SQUARE ((real)1e-30)

HX_FN real hx_rsqrt_or_zero(real square) {
    return square > HX_TINY_SQUARE ? hx_rsqrt(square) : 0;
}

HX_FN real hx_inverse_or_zero(real square) {
    return square > HX_TINY_SQUARE ? hx_div(1, square) : 0;
}

/* b01 = x1 - x0. Each measure writes its gradient in the position of each of its atoms. */
HX_FN real hx_distance(real3 b01, real3 gradients[2]) {
    const real r2 = hx_norm2(b01);
    const real inverse_r = hx_rsqrt_or_zero(r2);
    gradients[1] = hx_scale(b01, inverse_r);
    gradients[0] = hx_negate(gradients[1]);
    return r2 * inverse_r;
}

/* The angle at atom 1, in [0, pi]; b01 = x1 - x0 and b12 = x2 - x1. */
HX_FN real hx_angle(real3 b01, real3 b12, real3 gradients[3]) {
    const real3 normal = hx_cross(b01, b12);
    const real normal2 = hx_norm2(normal);
    const real inverse_normal = hx_rsqrt_or_zero(normal2);
    gradients[0] = hx_scale(hx_cross(b01, normal), inverse_normal * hx_inverse_or_zero(hx_norm2(b01)));
    gradients[2] = hx_scale(hx_cross(b12, normal), inverse_normal * hx_inverse_or_zero(hx_norm2(b12)));
    gradients[1] = hx_negate(hx_add(gradients[0], gradients[2]));
    return hx_atan2(normal2 * inverse_normal, -hx_dot(b01, b12));
}

/* In [-pi, pi], with the sign of IUPAC and OpenMM; b23 = x3 - x2. */
HX_FN real hx_dihedral(real3 b01, real3 b12, real3 b23, real3 gradients[4]) {
    const real3 first_normal = hx_cross(b01, b12);
    const real3 second_normal = hx_cross(b12, b23);
    const real axis2 = hx_norm2(b12);
    const real inverse_axis = hx_rsqrt_or_zero(axis2);
    const real axis = axis2 * inverse_axis;
    gradients[0] = hx_scale(first_normal, -axis * hx_inverse_or_zero(hx_norm2(first_normal)));
    gradients[3] = hx_scale(second_normal, axis * hx_inverse_or_zero(hx_norm2(second_normal)));

    const real inverse_axis2 = inverse_axis * inverse_axis;
    const real3 lever = hx_add_scaled(hx_scale(gradients[3], hx_dot(b23, b12) * inverse_axis2), gradients[0],
                                      -hx_dot(b01, b12) * inverse_axis2);
    gradients[1] = hx_sub(lever, gradients[0]);
    gradients[2] = hx_negate(hx_add(lever, gradients[3]));
    return hx_atan2(axis * hx_dot(b01, second_normal), hx_dot(first_normal, second_normal));
}

/* A box in reduced form: a = (ax, 0, 0), b = (bx, by, 0), c = (cx, cy, cz). */
typedef struct {
    real ax, bx, by, cx, cy, cz;
    real3 inverse; /* of ax, by and cz */
} hx_pbc;

HX_FN hx_pbc hx_pbc_make(real ax, real bx, real by, real cx, real cy, real cz) {
    const hx_pbc pbc = {ax, bx, by, cx, cy, cz, {1 / ax, 1 / by, 1 / cz}};
    return pbc;
}

/* n.x * a + n.y * b + n.z * c */
HX_FN real3 hx_pbc_cartesian(const hx_pbc *pbc, real3 n) {
    return hx_real3(hx_fma(n.z, pbc->cx, hx_fma(n.y, pbc->bx, n.x * pbc->ax)), hx_fma(n.z, pbc->cy, n.y * pbc->by),
                    n.z * pbc->cz);
}

HX_FN real3 hx_pbc_fractional(const hx_pbc *pbc, real3 position) {
    const real z = position.z * pbc->inverse.z;
    const real y = hx_fma(-z, pbc->cy, position.y) * pbc->inverse.y;
    return hx_real3(hx_fma(-y, pbc->bx, hx_fma(-z, pbc->cx, position.x)) * pbc->inverse.x, y, z);
}

/* The image of d within half of ax, by and cz of the origin. It is the shortest whenever any image is shorter than
 * half the least of these, as every pair within a valid cutoff is. */
HX_FN real3 hx_minimum_image(const hx_pbc *pbc, real3 d) {
    d = hx_add_scaled(d, hx_real3(pbc->cx, pbc->cy, pbc->cz), -hx_rint(d.z * pbc->inverse.z));
    const real rows = -hx_rint(d.y * pbc->inverse.y);
    d.x = hx_fma(rows, pbc->bx, d.x);
    d.y = hx_fma(rows, pbc->by, d.y);
    d.x = hx_fma(-hx_rint(d.x * pbc->inverse.x), pbc->ax, d.x);
    return d;
}

#endif
