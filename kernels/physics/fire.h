/* The minimiser, after FIRE 2.0 (Guenole and others, Comput. Mater. Sci. 175, 109584, 2020), with the System's own
 * masses, on the constraints. It never looks at the energy. It starts from constrained positions and zero velocities,
 * and each evaluation of the forces is followed by two passes over the constraint groups (a free atom is one):
 *
 *   1. size = the group's largest hx_fire_size(force)
 *      a = hx_fire_acceleration(force, size, inverse mass), then constrained as velocities are
 *      hx_fire_add(&sums, a, v, mass), and sums.overflowed if any force was not finite or left its fixed-point range
 *   -  hx_fire_advance(&fire, &sums), once for the replica
 *   2. if fire.done: v = 0, and nothing moves. Otherwise
 *      move = hx_fire_move(&fire, a, atom, &v)
 *      scale move and v by hx_fire_limit(the group's largest hx_fire_size(move))
 *      constrain the moves; x += move + correction; v += correction / fire.timestep
 *
 * Forces and moves are bounded by one factor for a whole group, so that a clash cannot turn it from the way down.
 * Atoms without mass take no part. */
#ifndef HX_PHYSICS_FIRE_H
#define HX_PHYSICS_FIRE_H

#include "physics/random.h"

#define HX_FIRE_LARGEST_FORCE ((real)16384) /* of a component, in kJ/mol/nm */
#define HX_FIRE_LARGEST_MOVE ((real)0.01)   /* of a component, in nm */
#define HX_FIRE_OVERFLOW ((real)1e36)
#define HX_FIRE_TOLERANCE ((real)1e-7) /* for the constraints */

/* Over the atoms with mass. With masses of 1 to 250, an atom adds less than 2^35 to each. */
typedef struct {
    real power;         /* m a.v */
    real force2;        /* |m a|^2 */
    real acceleration2; /* m |a|^2 */
    real speed2;        /* m |v|^2 */
    bool overflowed;
} hx_fire_sums;

typedef struct {
    real tolerance;
    real component_count; /* three for each atom with mass */
    int32_t max_evaluations;
    int32_t evaluations;
    int32_t done;
    real rms_force;
    real timestep;
    real growth; /* of the time step, in each evaluation */
    real steering;
    /* The next move: v' = keep v + push a, and x' = x + timestep v' - retreat v + jiggle * noise. */
    real keep, push, retreat, jiggle;
} hx_fire;

#define HX_FIRE_FIRST_STEERING ((real)0.25)
#define HX_FIRE_FASTEST_GROWTH ((real)0.1)
#define HX_FIRE_FIRST_TIMESTEP ((real)0.001)
#define HX_FIRE_STALLED_TIMESTEP ((real)2e-4) /* a fifteenth of what a bond to hydrogen allows */

HX_FN hx_fire hx_fire_begin(real tolerance, int32_t max_evaluations, int32_t moving_atoms) {
    hx_fire fire = {tolerance, 3 * (real)moving_atoms, max_evaluations, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    fire.timestep = HX_FIRE_FIRST_TIMESTEP;
    fire.growth = HX_FIRE_FASTEST_GROWTH;
    fire.steering = HX_FIRE_FIRST_STEERING;
    return fire;
}

/* The largest component; HX_FIRE_OVERFLOW if one is past that or is NaN. */
HX_FN real hx_fire_size(real3 vector) {
    const real x = hx_abs(vector.x), y = hx_abs(vector.y), z = hx_abs(vector.z);
    return x + y + z < HX_FIRE_OVERFLOW ? hx_max(x, hx_max(y, z)) : HX_FIRE_OVERFLOW;
}

HX_FN real3 hx_fire_acceleration(real3 force, real group_size, real inverse_mass) {
    if (group_size >= HX_FIRE_OVERFLOW)
        return hx_real3(0, 0, 0);
    const real cap = group_size > HX_FIRE_LARGEST_FORCE ? hx_div(HX_FIRE_LARGEST_FORCE, group_size) : 1;
    return hx_scale(force, cap * inverse_mass);
}

HX_FN void hx_fire_add(hx_fire_sums *sums, real3 acceleration, real3 velocity, real mass) {
    const real acceleration2 = mass * hx_norm2(acceleration);
    sums->power = hx_fma(mass, hx_dot(acceleration, velocity), sums->power);
    sums->force2 = hx_fma(mass, acceleration2, sums->force2);
    sums->acceleration2 += acceleration2;
    sums->speed2 = hx_fma(mass, hx_norm2(velocity), sums->speed2);
}

/* Uphill, it stops and takes back half of the last move. FIRE 2.0 would halve the time step too and regrow it at once,
 * and so keep hitting the limit of stability. Here the step shrinks only at that limit, which shows as forces that are
 * large for the speed, and regrows slowly at first: that takes a third to a tenth of the evaluations. */
HX_FN void hx_fire_adapt(hx_fire *fire, const hx_fire_sums *sums) {
    const real dt = fire->timestep;
    const bool uphill = sums->power < 0;
    const bool unstable = uphill && dt * dt * sums->acceleration2 > (real)0.1 * sums->speed2;
    fire->retreat = uphill ? (real)0.5 * dt : 0;
    fire->steering = uphill ? HX_FIRE_FIRST_STEERING : (real)0.99 * fire->steering;
    fire->growth = unstable ? 0 : hx_min(fire->growth + (real)5e-5, HX_FIRE_FASTEST_GROWTH);
    fire->timestep = unstable ? hx_max((real)0.8 * dt, (real)2e-5) : hx_min(hx_fma(dt, fire->growth, dt), (real)0.1);
}

/* The way down may lead through a straight angle, where a torsion is undefined and its stiffness grows without bound.
 * The time step then shrinks as the atom nears the line, and it never gets across. One long step throws it clear, and
 * hardly moves atoms that feel ordinary forces. The last quarter of the evaluations is left alone, for Systems that
 * really are so stiff. */
HX_FN void hx_fire_leave_stall(hx_fire *fire) {
    if (fire->timestep < HX_FIRE_STALLED_TIMESTEP &&
        fire->evaluations < fire->max_evaluations - fire->max_evaluations / 4)
        fire->timestep = 2 * HX_FIRE_FIRST_TIMESTEP;
}

/* Counts an evaluation, and decides whether to stop or how to move. */
HX_FN void hx_fire_advance(hx_fire *fire, const hx_fire_sums *sums) {
    fire->evaluations++;
    fire->rms_force = hx_sqrt(sums->force2 / hx_max(fire->component_count, 1));
    if (sums->overflowed)
        fire->rms_force = hx_max(fire->rms_force, HX_FIRE_LARGEST_FORCE);
    fire->done =
        (fire->rms_force <= fire->tolerance && !sums->overflowed) || fire->evaluations >= fire->max_evaluations;
    /* Atoms at one point have no direction to part in until they are shaken. */
    fire->jiggle = sums->overflowed ? (real)0.001 : 0;

    hx_fire_adapt(fire, sums);
    hx_fire_leave_stall(fire);

    /* A kick, and then a turn toward the force at the speed that the kick leaves. */
    const bool uphill = sums->power < 0;
    const real dt = fire->timestep;
    const real kicked2 = dt * dt * sums->acceleration2 + (uphill ? 0 : sums->speed2 + 2 * dt * sums->power);
    const real turn = sums->acceleration2 > 0 ? hx_sqrt(kicked2) / hx_sqrt(sums->acceleration2) : 0;
    fire->keep = uphill ? 0 : 1 - fire->steering;
    fire->push = (1 - fire->steering) * dt + fire->steering * turn;
}

/* Updates the velocity, and returns the move. */
HX_FN real3 hx_fire_move(const hx_fire *fire, real3 acceleration, int32_t atom, real3 *velocity) {
    real3 move = hx_scale(*velocity, -fire->retreat);
    *velocity = hx_add_scaled(hx_scale(*velocity, fire->keep), acceleration, fire->push);
    if (fire->jiggle > 0) {
        const hx_random_block block = hx_random(0, 0, fire->evaluations, (uint32_t)atom, HX_RANDOM_MINIMIZER, 0);
        const real3 noise = hx_real3(hx_uniform(block.x), hx_uniform(block.y), hx_uniform(block.z));
        move = hx_add_scaled(move, hx_sub(noise, hx_real3((real)0.5, (real)0.5, (real)0.5)), fire->jiggle);
    }
    return hx_add_scaled(move, *velocity, fire->timestep);
}

HX_FN real hx_fire_limit(real group_size) {
    return group_size > HX_FIRE_LARGEST_MOVE ? hx_div(HX_FIRE_LARGEST_MOVE, group_size) : 1;
}

#endif
