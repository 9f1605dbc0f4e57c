/* One SHAKE cluster of constraints, such as a methyl group: SHAKE's equations, solved together by Newton's method. Atom
 * 0 is the centre, and atom k + 1 ends arm k. Only offsets appear: offsets[k] = x[k + 1] - x[0], before the move.
 *
 * Every SHAKE cluster is padded to HX_SHAKE_ARMS, so that no loop depends on the data. An unused arm has zero length,
 * inverse mass and offset, and any finite move or velocity. Define HX_SHAKE_ARMS as a System's largest SHAKE cluster to
 * do less work. */
#ifndef HX_PHYSICS_SHAKE_H
#define HX_PHYSICS_SHAKE_H

#include "physics/real.h"

#ifndef HX_SHAKE_ARMS
#define HX_SHAKE_ARMS 4
#endif

#define HX_FOR_ARMS(k) HX_UNROLL for (int k = 0; k < HX_SHAKE_ARMS; k++) /* NOLINT(bugprone-macro-parentheses) */

/* A step of dynamics takes a few; the rest are for structures that start far from their constraints. */
enum { HX_SHAKE_ITERATIONS = 24 };

typedef struct {
    real inverse_masses[HX_SHAKE_ARMS + 1];
    real lengths[HX_SHAKE_ARMS];
} hx_shake_shape;

/* Finds the impulses along the offsets that change each arm, projected on directions[k], by values[k], and leaves them
 * in `values`. The matrix is close to positive definite, so elimination needs no pivoting. */
HX_FN void hx_shake_solve(const hx_shake_shape *shape, const real3 offsets[HX_SHAKE_ARMS],
                          const real3 directions[HX_SHAKE_ARMS], real values[HX_SHAKE_ARMS]) {
    real matrix[HX_SHAKE_ARMS][HX_SHAKE_ARMS];
    HX_FOR_ARMS(k) {
        HX_FOR_ARMS(j) {
            const real weight = shape->inverse_masses[0] + (j == k ? shape->inverse_masses[k + 1] : 0);
            matrix[k][j] = j == k && shape->lengths[k] == 0 ? 1 : weight * hx_dot(directions[k], offsets[j]);
        }
    }
    HX_FOR_ARMS(pivot) {
        const real inverse = hx_div(1, matrix[pivot][pivot]);
        values[pivot] *= inverse;
        HX_FOR_ARMS(j) {
            if (j > pivot)
                matrix[pivot][j] *= inverse;
        }
        HX_FOR_ARMS(k) {
            if (k == pivot)
                continue;
            values[k] = hx_fma(-matrix[k][pivot], values[pivot], values[k]);
            HX_FOR_ARMS(j) {
                if (j > pivot)
                    matrix[k][j] = hx_fma(-matrix[k][pivot], matrix[pivot][j], matrix[k][j]);
            }
        }
    }
}

HX_FN void hx_shake_push(const hx_shake_shape *shape, const real3 offsets[HX_SHAKE_ARMS],
                         const real impulses[HX_SHAKE_ARMS], real3 vectors[HX_SHAKE_ARMS + 1]) {
    HX_FOR_ARMS(k) {
        vectors[0] = hx_add_scaled(vectors[0], offsets[k], -impulses[k] * shape->inverse_masses[0]);
        vectors[k + 1] = hx_add_scaled(vectors[k + 1], offsets[k], impulses[k] * shape->inverse_masses[k + 1]);
    }
}

/* Writes what must be added to each atom's move for every arm to end within `tolerance` (relative, and no finer than
 * rounding allows) of its length. False if that fails. */
HX_FN bool hx_shake_moves(const hx_shake_shape *shape, const real3 offsets[HX_SHAKE_ARMS],
                          const real3 moves[HX_SHAKE_ARMS + 1], real tolerance, real3 corrections[HX_SHAKE_ARMS + 1]) {
    const real allowed = 2 * hx_max(tolerance, 2 * HX_EPSILON);
    corrections[0] = hx_real3(0, 0, 0);
    HX_FOR_ARMS(k) {
        corrections[k + 1] = hx_real3(0, 0, 0);
    }
    for (int iteration = 0; iteration < HX_SHAKE_ITERATIONS; iteration++) {
        real3 arms[HX_SHAKE_ARMS];
        real values[HX_SHAKE_ARMS];
        bool converged = iteration > 0;
        HX_FOR_ARMS(k) {
            /* The old error and the change are kept apart, so that rounding in the first does not blur the second. */
            const real3 change = hx_add(hx_sub(moves[k + 1], moves[0]), hx_sub(corrections[k + 1], corrections[0]));
            const real length2 = shape->lengths[k] * shape->lengths[k];
            arms[k] = hx_add(offsets[k], change);
            const real error = (hx_norm2(offsets[k]) - length2) + hx_dot(change, hx_add(offsets[k], arms[k]));
            values[k] = length2 == 0 ? 0 : (real)-0.5 * error;
            converged = converged && (length2 == 0 || hx_abs(error) <= allowed * length2);
        }
        if (converged)
            return true;
        hx_shake_solve(shape, offsets, arms, values);
        hx_shake_push(shape, offsets, values, corrections);
    }
    return false;
}

/* Takes from the velocities whatever would change an arm's length. */
HX_FN void hx_shake_velocities(const hx_shake_shape *shape, const real3 offsets[HX_SHAKE_ARMS],
                               real3 velocities[HX_SHAKE_ARMS + 1]) {
    real values[HX_SHAKE_ARMS];
    HX_FOR_ARMS(k) {
        values[k] = hx_dot(offsets[k], hx_sub(velocities[0], velocities[k + 1]));
    }
    hx_shake_solve(shape, offsets, offsets, values);
    hx_shake_push(shape, offsets, values, velocities);
}

#endif
