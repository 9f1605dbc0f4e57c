/* ATMForce where a displaced frame has a clash. A soft core keeps the energy finite however large u0 or u1 is, so both
 * engines let these grow past the range of their other sums. All of it is in double, in either precision. */
#ifndef HX_PHYSICS_ATM_H
#define HX_PHYSICS_ATM_H

#include "physics/real.h"

/* Stands in for a u0 or u1 that is larger, or not a number. It fits a float. */
#define HX_ATM_LARGEST_ENERGY 1e38

HX_FN double hx_atm_bounded(double u) {
    return fabs(u) < HX_ATM_LARGEST_ENERGY ? u : HX_ATM_LARGEST_ENERGY;
}

/* Whether the energy has all but stopped growing with a very large u. `weight` is its derivative by u. */
HX_FN bool hx_atm_has_levelled_off(double u, double weight) {
    return fabs(u * weight) < 1e6;
}

/* Whether the energy follows a u that is out of range, and so is out of range itself. */
HX_FN bool hx_atm_overflows(double u, double weight) {
    return u == HX_ATM_LARGEST_ENERGY && !hx_atm_has_levelled_off(u, weight);
}

/* What a frame's forces are multiplied by. From `reach` on, the engine cannot compute them: if the energy has levelled
 * off there, the weight is 0, and the frame exerts no force. */
HX_FN double hx_atm_weight(double u, double weight, double reach) {
    return fabs(u) >= reach && hx_atm_has_levelled_off(u, weight) ? 0 : weight;
}

#endif
