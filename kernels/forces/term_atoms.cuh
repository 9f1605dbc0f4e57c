/* The atoms of one term, in a thread's registers, as its printed formula sees them. */
#ifndef HX_FORCES_TERM_ATOMS_CUH
#define HX_FORCES_TERM_ATOMS_CUH

#include "core/replica.cuh"

template <int arity, bool periodic, bool energy_wanted> struct term {
    static constexpr bool for_energy = energy_wanted;
    tagged3 base[arity];
    real4 drift[arity];
    real3 force[arity];
    const hx_pbc *pbc;
    real prolate_scale; /* see term_inputs in term.cuh */

    HX_METHOD real3 between(int from, int to) const {
        const real3 d = displacement(base[from], drift[from], base[to], drift[to]);
        return periodic ? hx_minimum_image(pbc, d) : d;
    }

    HX_METHOD real3 position(int which) const { return hx_add(xyz(base[which]), xyz(drift[which])); }

    HX_METHOD real box_entry(int vector, int axis) const {
        return axis <= vector ? (&pbc->ax)[vector * (vector + 1) / 2 + axis] : 0;
    }

    /* `derivative` is the energy's in a measure, and `gradient` the measure's in this atom's position. */
    HX_METHOD void push(int which, real3 gradient, real derivative) {
        force[which] = hx_add_scaled(force[which], gradient, -derivative);
    }

    /* For two atoms, with d = between(0, 1). */
    HX_METHOD real push_apart(real3 d, hx_pair_term pair) {
        force[1] = hx_scale(d, pair.force_over_r);
        force[0] = hx_negate(force[1]);
        return pair.energy;
    }
};

#endif
