/* Bounding boxes. */
#ifndef HX_CORE_BOUNDS_CUH
#define HX_CORE_BOUNDS_CUH

#include "core/replica.cuh"

/* Covers the rounding of positions and of the tests on boxes, in nm. */
constexpr real BOUNDS_MARGIN = (real)2e-4;

HX_FN real3 widened(real3 corner, real margin) {
    return hx_real3(corner.x + margin, corner.y + margin, corner.z + margin);
}

/* The box around the corners that each run of `width` lanes holds. */
template <int width> HX_FN bounds enclose(real3 low, real3 high) {
    low = hx_real3(hx_warp_min<width>(low.x), hx_warp_min<width>(low.y), hx_warp_min<width>(low.z));
    high = hx_real3(hx_warp_max<width>(high.x), hx_warp_max<width>(high.y), hx_warp_max<width>(high.z));
    return {with_w(hx_scale(hx_add(low, high), (real)0.5), 0), with_w(hx_scale(hx_sub(high, low), (real)0.5), 0)};
}

/* Under the prolate split, a cluster's core is a box that holds its atoms with Lennard-Jones, and comes within this of
 * the others along each axis. Two atoms within the Coulomb cutoff then still leave their cores within CUTOFF, and a
 * core has fewer neighbours than the whole box. Its half sides may be negative, by no more than this. */
HX_FN real core_slack(const replica *self) {
    return PROLATE ? (CUTOFF - self->coulomb_cutoff) * (real)0.2886751 : 0; /* 1 / (2 sqrt 3) */
}

/* The boxes by which the pair kernel culls. */
HX_FN const bounds *culling_bounds(const replica *self) {
    return PROLATE ? self->core_bounds : self->current_bounds;
}

/* The squared distance between two boxes, given the vector between their centres and the sum of their half sides. */
HX_FN real gap_squared(real3 between, real3 halves) {
    return hx_norm2(hx_real3(hx_max(hx_abs(between.x) - halves.x, 0), hx_max(hx_abs(between.y) - halves.y, 0),
                             hx_max(hx_abs(between.z) - halves.z, 0)));
}

/* How far the farthest point of `box` is outside `container`. */
HX_FN real bulge(const bounds &box, real3 container_centre, real3 container_half) {
    return hx_sqrt(gap_squared(hx_sub(xyz(box.centre), container_centre), hx_sub(container_half, xyz(box.half))));
}

/* A cluster that is now within `reach` of a point has its sort_bounds within this, in the box of the last sort. */
HX_FN real reach_in_sort_frame(const replica *self, real reach) {
    const real3 scales = self->to_sort_frame;
    return reach * hx_max(scales.x, hx_max(scales.y, scales.z)) + 4 * BOUNDS_MARGIN +
           __int_as_float(self->largest_bulge_bits);
}

HX_FN bounds scaled(const bounds &box, real3 factors) {
    return {with_w(times(xyz(box.centre), factors), 0), with_w(times(xyz(box.half), factors), 0)};
}

#endif
