/* A flip turns a flat ring, with all that hangs on its sides, half a turn about an axis in its plane.
 *
 * The axis goes from the atom by which the ring is attached to the middle of two others, which the turn leaves where it
 * is. So a second flip undoes the first and keeps volume in phase space, and the Metropolis rule on the potential
 * energy is exact. The ring's own axis lays the ring onto itself; its bond's, a few degrees off, would push it into
 * its surroundings. Velocities turn about that of the atoms' centre of mass, which keeps momentum and kinetic energy.
 */
#ifndef HX_PHYSICS_FLIP_H
#define HX_PHYSICS_FLIP_H

#include "physics/flip_atoms.h"
#include "physics/random.h"

/* What half a turn about `axis`, of any length, adds to a vector. */
HX_FN real3 hx_half_turn_change(real3 axis, real3 vector) {
    return hx_scale(hx_add_scaled(vector, axis, -hx_dot(vector, axis) / hx_norm2(axis)), -2);
}

/* A change of energy that is not a number is refused. */
HX_FN bool hx_flip_accepts(hx_random_key key, int32_t number, double change, double temperature) {
    const double draw = hx_uniform_double(hx_random_keyed(key, (uint32_t)number, HX_RANDOM_FLIP).x);
    return change < -HX_BOLTZMANN * temperature * log(draw);
}

#endif
