/* Measures of a group of atoms as a whole: its RMSD from a reference, its radius of gyration, and OpenMM's restraint
 * on its orientation. Every atom counts alike, whatever its mass.
 *
 * An engine sums the group's moments, and hx_structure_fit_of finds the translation and rotation that best lay the
 * reference on it. The RMSD is then summed from the atoms' misfits: taking it from the moments would lose most of a
 * float's digits. The radius of gyration is the RMSD from a reference whose atoms are all at one point.
 *
 * Positions may be taken from any origin; one within the group keeps the most digits. References are centred. */
#ifndef HX_PHYSICS_STRUCTURE_H
#define HX_PHYSICS_STRUCTURE_H

#include "physics/real.h"

typedef enum { HX_STRUCTURE_RMSD, HX_STRUCTURE_GYRATION, HX_STRUCTURE_ORIENTATION } hx_structure_measure;

/* Sums of the positions: weighted by each component of the reference, and then plain. */
enum { HX_PLAIN_MOMENT = 3, HX_MOMENTS = 4 };

typedef struct {
    real3 moments[HX_MOMENTS];
} hx_structure_sums;

HX_FN void hx_structure_add(hx_structure_sums *sums, real3 position, real3 reference) {
    sums->moments[0] = hx_add_scaled(sums->moments[0], position, reference.x);
    sums->moments[1] = hx_add_scaled(sums->moments[1], position, reference.y);
    sums->moments[2] = hx_add_scaled(sums->moments[2], position, reference.z);
    sums->moments[HX_PLAIN_MOMENT] = hx_add(sums->moments[HX_PLAIN_MOMENT], position);
}

typedef struct {
    real value;
    real3 centre;
    real3 axes[3];     /* the reference's, rotated */
    real3 twist;       /* of the orientation: an atom's gradient is twist x its rotated reference */
    real misfit_scale; /* of the other measures: an atom's gradient is this times its misfit */
} hx_structure_fit;

/* ---- The best rotation, as the leading eigenvector of Horn's matrix (J. Opt. Soc. Am. A 4, 629) ---- */

/* One of Jacobi's rotations, which clears matrix[p][q]. */
HX_FN void hx_jacobi_rotate(real matrix[4][4], real vectors[4][4], int p, int q) {
    const real corner = matrix[p][q], half_gap = (matrix[q][q] - matrix[p][p]) / 2;
    const real denominator = hx_abs(half_gap) + hx_sqrt(hx_fma(half_gap, half_gap, corner * corner));
    const real tangent =
        denominator < HX_EPSILON * HX_EPSILON ? 0 : hx_div(half_gap < 0 ? -corner : corner, denominator);
    const real cosine = hx_rsqrt(hx_fma(tangent, tangent, 1)), sine = tangent * cosine;
    matrix[p][p] = hx_fma(-tangent, corner, matrix[p][p]);
    matrix[q][q] = hx_fma(tangent, corner, matrix[q][q]);
    matrix[p][q] = matrix[q][p] = 0;
    HX_UNROLL
    for (int k = 0; k < 4; k++) {
        if (k != p && k != q) {
            const real first = matrix[k][p], second = matrix[k][q];
            matrix[k][p] = matrix[p][k] = hx_fma(cosine, first, -sine * second);
            matrix[k][q] = matrix[q][k] = hx_fma(cosine, second, sine * first);
        }
        const real first = vectors[p][k], second = vectors[q][k];
        vectors[p][k] = hx_fma(cosine, first, -sine * second);
        vectors[q][k] = hx_fma(cosine, second, sine * first);
    }
}

typedef struct {
    real scalar;
    real3 vector;
} hx_quaternion;

/* The moments must be scaled to a norm of about 1. Jacobi's method also copes with a group along one line, where
 * several rotations are equally good. */
HX_FN hx_quaternion hx_best_rotation(real3 x, real3 y, real3 z) {
    enum { MOST_SWEEPS = 12 };
    real matrix[4][4] = {{x.x + y.y + z.z, y.z - z.y, z.x - x.z, x.y - y.x},
                         {y.z - z.y, x.x - y.y - z.z, x.y + y.x, z.x + x.z},
                         {z.x - x.z, x.y + y.x, y.y - x.x - z.z, y.z + z.y},
                         {x.y - y.x, z.x + x.z, y.z + z.y, z.z - x.x - y.y}};
    real vectors[4][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        const real off_diagonal = hx_norm2(hx_real3(matrix[0][1], matrix[0][2], matrix[0][3])) +
                                  hx_norm2(hx_real3(matrix[1][2], matrix[1][3], matrix[2][3]));
        if (off_diagonal < HX_EPSILON * HX_EPSILON / 64)
            break;
        /* Each two rotations share no row, so they can overlap. */
        hx_jacobi_rotate(matrix, vectors, 0, 1);
        hx_jacobi_rotate(matrix, vectors, 2, 3);
        hx_jacobi_rotate(matrix, vectors, 0, 2);
        hx_jacobi_rotate(matrix, vectors, 1, 3);
        hx_jacobi_rotate(matrix, vectors, 0, 3);
        hx_jacobi_rotate(matrix, vectors, 1, 2);
    }
    hx_quaternion best = {0, {0, 0, 0}};
    real largest = 0;
    HX_UNROLL
    for (int k = 0; k < 4; k++) {
        if (k == 0 || matrix[k][k] > largest) {
            largest = matrix[k][k];
            best.scalar = vectors[k][0];
            best.vector = hx_real3(vectors[k][1], vectors[k][2], vectors[k][3]);
        }
    }
    const real inverse_norm = hx_rsqrt(hx_fma(best.scalar, best.scalar, hx_norm2(best.vector)));
    best.scalar *= inverse_norm;
    best.vector = hx_scale(best.vector, inverse_norm);
    return best;
}

HX_FN real3 hx_quaternion_rotate(hx_quaternion by, real3 point) {
    const real3 across = hx_scale(hx_cross(by.vector, point), 2);
    return hx_add(hx_add_scaled(point, across, by.scalar), hx_cross(by.vector, across));
}

/* ---- The fit ---- */

HX_FN real3 hx_combine(const real3 vectors[3], real3 weights) {
    return hx_add_scaled(hx_add_scaled(hx_scale(vectors[0], weights.x), vectors[1], weights.y), vectors[2], weights.z);
}

/* With u the rotated references and A the sum of u x^T, moving the atoms by dx turns the fit by the vector w in
 * (trace(A) - A) w = sum of u x dx. This solves that symmetric system for another right side; it gives 0 where the
 * rotation is not unique. */
HX_FN real3 hx_solve_turn(const real3 axes[3], const real3 moments[3], real3 side) {
    real3 x = hx_combine(moments, hx_real3(-axes[0].x, -axes[1].x, -axes[2].x));
    real3 y = hx_combine(moments, hx_real3(-axes[0].y, -axes[1].y, -axes[2].y));
    real3 z = hx_combine(moments, hx_real3(-axes[0].z, -axes[1].z, -axes[2].z));
    const real3 diagonal = hx_real3(-y.y - z.z, -x.x - z.z, -x.x - y.y);
    x.x = diagonal.x;
    y.y = diagonal.y;
    z.z = diagonal.z;
    const real3 adjugate[3] = {hx_cross(y, z), hx_cross(z, x), hx_cross(x, y)};
    const real determinant = hx_dot(x, adjugate[0]);
    return hx_scale(hx_combine(adjugate, side), determinant < HX_EPSILON * HX_EPSILON ? 0 : hx_div(1, determinant));
}

/* The orientation's value is the energy 2 k sin^2(angle / 2). The other measures need hx_structure_finish next. */
HX_FN hx_structure_fit hx_structure_fit_of(hx_structure_measure measure, const hx_structure_sums *sums, int count,
                                           real stiffness) {
    hx_structure_fit fit = {0, {0, 0, 0}, {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, 0}, 0};
    fit.centre = hx_scale(sums->moments[HX_PLAIN_MOMENT], 1 / (real)count);
    if (measure == HX_STRUCTURE_GYRATION)
        return fit;
    const real size = hx_norm2(sums->moments[0]) + hx_norm2(sums->moments[1]) + hx_norm2(sums->moments[2]);
    const real scale = size == 0 ? 0 : hx_rsqrt(size);
    const real3 moments[3] = {hx_scale(sums->moments[0], scale), hx_scale(sums->moments[1], scale),
                              hx_scale(sums->moments[2], scale)};
    const hx_quaternion rotation = hx_best_rotation(moments[0], moments[1], moments[2]);
    HX_UNROLL
    for (int axis = 0; axis < 3; axis++)
        fit.axes[axis] = hx_quaternion_rotate(rotation, fit.axes[axis]);
    if (measure == HX_STRUCTURE_ORIENTATION) {
        fit.value = 2 * stiffness * hx_norm2(rotation.vector);
        fit.twist =
            hx_solve_turn(fit.axes, moments, hx_scale(rotation.vector, 2 * stiffness * rotation.scalar * scale));
    }
    return fit;
}

HX_FN real3 hx_structure_misfit(const hx_structure_fit *fit, real3 position, real3 reference) {
    return hx_sub(hx_sub(position, fit->centre), hx_combine(fit->axes, reference));
}

/* From the sum of the squared misfits. A group that lies on its reference but for rounding has no gradient: its
 * misfits point nowhere. `radius` is the reference's radius of gyration. */
HX_FN void hx_structure_finish(hx_structure_fit *fit, real squared_misfits, int count, real radius) {
    const real value = hx_sqrt(squared_misfits / (real)count);
    const bool is_rounding = value < hx_max((real)1e-10, 16 * HX_EPSILON * radius);
    fit->value = is_rounding ? 0 : value;
    fit->misfit_scale = is_rounding ? 0 : 1 / ((real)count * value);
}

HX_FN real3 hx_orientation_gradient(const hx_structure_fit *fit, real3 reference) {
    return hx_cross(fit->twist, hx_combine(fit->axes, reference));
}

HX_FN real3 hx_misfit_gradient(const hx_structure_fit *fit, real3 position, real3 reference) {
    return hx_scale(hx_structure_misfit(fit, position, reference), fit->misfit_scale);
}

#endif
