/* Virtual sites. Every kind is a weighted sum of its parents, and these two add an offset that is a function of two
 * more such sums, `a` and `b`. Each has a function that turns the force on the site into forces on a and b; a parent
 * takes its weight's share of those, and of the force itself. */
#ifndef HX_PHYSICS_SITES_H
#define HX_PHYSICS_SITES_H

#include "physics/geometry.h"

/* weights.x * a + weights.y * b + weights.z * (a x b) */
HX_FN real3 hx_out_of_plane_offset(real3 weights, real3 a, real3 b) {
    return hx_add_scaled(hx_add_scaled(hx_scale(a, weights.x), b, weights.y), hx_cross(a, b), weights.z);
}

HX_FN void hx_out_of_plane_forces(real3 weights, real3 a, real3 b, real3 force, real3 *on_a, real3 *on_b) {
    *on_a = hx_add_scaled(hx_scale(force, weights.x), hx_cross(b, force), weights.z);
    *on_b = hx_add_scaled(hx_scale(force, weights.y), hx_cross(force, a), weights.z);
}

/* Unit vectors along a, along a x b, and between them. One that has no direction is zero. */
typedef struct {
    real3 x, y, z;
    real inverse_a, inverse_normal;
} hx_local_axes;

HX_FN hx_local_axes hx_local_axes_make(real3 a, real3 b) {
    const real3 normal = hx_cross(a, b);
    hx_local_axes axes;
    axes.inverse_a = hx_rsqrt_or_zero(hx_norm2(a));
    axes.inverse_normal = hx_rsqrt_or_zero(hx_norm2(normal));
    axes.x = hx_scale(a, axes.inverse_a);
    axes.z = hx_scale(normal, axes.inverse_normal);
    axes.y = hx_cross(axes.z, axes.x);
    return axes;
}

HX_FN real3 hx_local_offset(real3 position, real3 a, real3 b) {
    const hx_local_axes axes = hx_local_axes_make(a, b);
    return hx_add_scaled(hx_add_scaled(hx_scale(axes.x, position.x), axes.y, position.y), axes.z, position.z);
}

/* The force on a vector, from the force on its unit vector. */
HX_FN real3 hx_force_through_unit(real3 unit, real inverse_length, real3 force) {
    return hx_scale(hx_add_scaled(force, unit, -hx_dot(force, unit)), inverse_length);
}

HX_FN void hx_local_forces(real3 position, real3 a, real3 b, real3 force, real3 *on_a, real3 *on_b) {
    const hx_local_axes axes = hx_local_axes_make(a, b);
    const real3 on_x = hx_add_scaled(hx_scale(force, position.x), hx_cross(force, axes.z), position.y);
    const real3 on_z = hx_add_scaled(hx_scale(force, position.z), hx_cross(axes.x, force), position.y);
    const real3 on_normal = hx_force_through_unit(axes.z, axes.inverse_normal, on_z);
    *on_a = hx_add(hx_force_through_unit(axes.x, axes.inverse_a, on_x), hx_cross(b, on_normal));
    *on_b = hx_cross(on_normal, a);
}

#endif
