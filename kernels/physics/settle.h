/* One rigid water, by SETTLE (Miyamoto and Kollman, J. Comput. Chem. 13, 952, 1992). Atom 0 is the apex, and atoms 1
 * and 2 are its legs. Only offsets within the molecule appear: offsets[k] = x[k + 1] - x[0], before the move. */
#ifndef HX_PHYSICS_SETTLE_H
#define HX_PHYSICS_SETTLE_H

#include "physics/real.h"

typedef struct {
    real mass_ratio;  /* a leg's mass over the apex's */
    real leg_share;   /* a leg's mass over the total */
    real apex_height; /* above the centre of mass */
    real base_depth;  /* below it */
    real half_base;
} hx_water_shape;

/* For set-up: it works in double. */
HX_FN hx_water_shape hx_water_shape_make(double apex_mass, double leg_mass, double leg, double base) {
    const double share = leg_mass / (apex_mass + 2 * leg_mass);
    const double height = sqrt(leg * leg - base * base / 4);
    const hx_water_shape shape = {(real)(leg_mass / apex_mass), (real)share, (real)(2 * share * height),
                                  (real)((1 - 2 * share) * height), (real)(base / 2)};
    return shape;
}

/* Writes what must be added to each atom's move for the molecule to end in shape. False if the move is so large that
 * nothing will do, or is not finite. */
HX_FN bool hx_settle_moves(const hx_water_shape *shape, const real3 offsets[2], const real3 moves[3],
                           real3 corrections[3]) {
    const real3 to_b = hx_add(offsets[0], hx_sub(moves[1], moves[0]));
    const real3 to_c = hx_add(offsets[1], hx_sub(moves[2], moves[0]));
    const real3 a = hx_scale(hx_add(to_b, to_c), -shape->leg_share); /* from the centre of mass, as are b and c */
    const real3 b = hx_add(a, to_b);
    const real3 c = hx_add(a, to_c);

    /* Constraint forces lie in the old plane, which is xy; the moved apex is in the plane x = 0. */
    const real3 normal = hx_cross(offsets[0], offsets[1]);
    const real3 across = hx_cross(a, normal);
    const real3 ez = hx_scale(normal, hx_rsqrt(hx_norm2(normal)));
    const real3 ex = hx_scale(across, hx_rsqrt(hx_norm2(across)));
    const real3 ey = hx_cross(ez, ex);

    /* The heights above that plane cannot change, which fixes the pitch and the roll. */
    const real sin_pitch = hx_div(hx_dot(a, ez), shape->apex_height);
    const real cos2_pitch = hx_fma(-sin_pitch, sin_pitch, 1);
    const real inverse_cos_pitch = hx_rsqrt(cos2_pitch);
    const real lift = (real)0.5 * hx_dot(hx_sub(to_b, to_c), ez) * inverse_cos_pitch;
    const real reach2 = hx_fma(shape->half_base, shape->half_base, -lift * lift);
    const real reach = hx_sqrt(reach2); /* before the turn, b and c are at x = -reach and +reach */
    const real depth = shape->base_depth * cos2_pitch * inverse_cos_pitch;
    const real rigid_by = hx_fma(-lift, sin_pitch, -depth);
    const real rigid_cy = hx_fma(lift, sin_pitch, -depth);

    /* The turn about z exerts no torque: alpha sin + beta cos = gamma. */
    const real old_bx = hx_dot(offsets[0], ex), old_by = hx_dot(offsets[0], ey);
    const real old_cx = hx_dot(offsets[1], ex), old_cy = hx_dot(offsets[1], ey);
    const real bx = hx_dot(b, ex), by = hx_dot(b, ey);
    const real cx = hx_dot(c, ex), cy = hx_dot(c, ey);
    const real alpha = hx_fma(reach, old_cx - old_bx, hx_fma(old_by, rigid_by, old_cy * rigid_cy));
    const real beta = hx_fma(reach, old_by - old_cy, hx_fma(old_bx, rigid_by, old_cx * rigid_cy));
    const real gamma = hx_fma(old_bx, by, -bx * old_by) + hx_fma(old_cx, cy, -cx * old_cy);
    const real size2 = hx_fma(alpha, alpha, beta * beta);
    const real slack2 = hx_fma(-gamma, gamma, size2);
    const real sin_turn = hx_div(hx_fma(alpha, gamma, -beta * hx_sqrt(slack2)), size2);
    const real cos2_turn = hx_fma(-sin_turn, sin_turn, 1);
    const real cos_turn = hx_sqrt(cos2_turn);

    corrections[1] = hx_add_scaled(hx_scale(ex, hx_fma(-rigid_by, sin_turn, hx_fma(-reach, cos_turn, -bx))), ey,
                                   hx_fma(-reach, sin_turn, hx_fma(rigid_by, cos_turn, -by)));
    corrections[2] = hx_add_scaled(hx_scale(ex, hx_fma(-rigid_cy, sin_turn, hx_fma(reach, cos_turn, -cx))), ey,
                                   hx_fma(reach, sin_turn, hx_fma(rigid_cy, cos_turn, -cy)));
    corrections[0] = hx_scale(hx_add(corrections[1], corrections[2]), -shape->mass_ratio);
    /* Any earlier root of a negative number has made cos2_turn NaN. Atoms in a line have no plane but rounding's. */
    return cos2_turn > 0 && hx_norm2(normal) > (real)1e-10 * hx_norm2(offsets[0]) * hx_norm2(offsets[1]);
}

/* Takes from the velocities whatever would change a side's length. */
HX_FN void hx_settle_velocities(const hx_water_shape *shape, const real3 offsets[2], real3 velocities[3]) {
    const real3 ab = offsets[0], ac = offsets[1], bc = hx_sub(ac, ab);
    const real3 rates =
        hx_real3(hx_dot(ab, hx_sub(velocities[1], velocities[0])), hx_dot(ac, hx_sub(velocities[2], velocities[0])),
                 hx_dot(bc, hx_sub(velocities[2], velocities[1])));

    /* How an impulse along each side changes the three rates, with a leg's mass as the unit. */
    const real at_a = shape->mass_ratio * hx_dot(ab, ac), at_b = -hx_dot(ab, bc), at_c = hx_dot(ac, bc);
    const real3 row0 = hx_real3((1 + shape->mass_ratio) * hx_norm2(ab), at_a, at_b);
    const real3 row1 = hx_real3(at_a, (1 + shape->mass_ratio) * hx_norm2(ac), at_c);
    const real3 row2 = hx_real3(at_b, at_c, 2 * hx_norm2(bc));

    const real3 cofactors = hx_cross(row1, row2);
    const real inverse = hx_div(1, hx_dot(row0, cofactors));
    const real3 along_ab = hx_scale(ab, hx_dot(cofactors, rates) * inverse);
    const real3 along_ac = hx_scale(ac, hx_dot(hx_cross(row2, row0), rates) * inverse);
    const real3 along_bc = hx_scale(bc, hx_dot(hx_cross(row0, row1), rates) * inverse);
    velocities[0] = hx_add_scaled(velocities[0], hx_add(along_ab, along_ac), shape->mass_ratio);
    velocities[1] = hx_add(velocities[1], hx_sub(along_bc, along_ab));
    velocities[2] = hx_sub(velocities[2], hx_add(along_ac, along_bc));
}

#endif
