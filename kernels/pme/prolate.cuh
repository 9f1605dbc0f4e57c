/* The split of Coulomb's law that steps use under PME, where the host finds it cheaper than OpenMM's (HAS_PROLATE).
 * Their volume moves use it too; other energies and queries keep OpenMM's. Both stand for the same Ewald sum, and this
 * one comes closer to it.
 *
 * A prolate spheroidal function takes the place of the Gaussian, and a second one that of the B-spline. The direct part
 * then ends exactly at a Coulomb cutoff, about two thirds of Lennard-Jones's, and the mesh is coarser as well. An atom
 * without Lennard-Jones, as two in three are in water, so meets far fewer others.
 *
 * The Coulomb cutoff grows with the replica's box (refresh_pbc), so the mesh resolves the smooth part as well in any
 * box. The formulas here take lengths in units of that cutoff. The host prints prolate_screen, prolate_energy_screen
 * and the constants PROLATE_*. */
#ifndef HX_PME_PROLATE_CUH
#define HX_PME_PROLATE_CUH

#include "nonbonded/pair_formula.cuh"
#include "physics/spline.h"

/* What undoes the mesh's force between two charges that must not meet. `scale` is one over the Coulomb cutoff. */
HX_FN real prolate_excluded_force(real qq, real r2, real scale) {
    const real x2 = r2 * scale * scale, inverse_x = hx_rsqrt(hx_max(x2, 1));
    return -qq * scale * scale * scale * (x2 < 1 ? prolate_screen(x2) : inverse_x * inverse_x * inverse_x);
}

HX_FN real prolate_excluded_energy(real qq, real r2, real scale) {
    const real x2 = r2 * scale * scale;
    return -qq * scale * (x2 < 1 ? prolate_energy_screen(x2) : hx_rsqrt(hx_max(x2, 1)));
}

HX_FN hx_pair_term prolate_switched(hx_pair_term term, real r2, real inverse_r, real scale) {
    const real inverse_width = hx_div(1, (CUTOFF - SWITCH_DISTANCE) * scale);
    return hx_switched(term, r2 * inverse_r, inverse_r, SWITCH_DISTANCE * scale, inverse_width);
}

/* The force over r of a pair. Without Lennard-Jones it holds inside the Coulomb cutoff, and with it inside CUTOFF. */
template <bool has_lj> HX_FN real prolate_pair_force(real r2, real qq, real r_min, real strength, real scale) {
    const real inverse_r = inverse_root(r2), inverse_r2 = inverse_r * inverse_r;
    const real coulomb = qq * hx_fma(inverse_r2, inverse_r, -prolate_screen(r2));
    if (!has_lj)
        return coulomb;
    const real value = r2 < 1 ? coulomb : 0;
    if (SWITCHED) {
        const hx_pair_term term = lennard_jones_term<false, false>(r_min, strength, r2, inverse_r);
        return value + prolate_switched(term, r2, inverse_r, scale).force_over_r;
    }
    const real x = sixth_power<false>(r_min, inverse_r), scaled = strength * x;
    return hx_fma(hx_fma(scaled, x, -scaled), inverse_r2, value);
}

/* Its energy, likewise. */
template <bool has_lj> HX_FN real prolate_pair_energy(real r2, real qq, real r_min, real strength, real scale) {
    const real inverse_r = inverse_root(r2), coulomb = qq * (inverse_r - prolate_energy_screen(r2));
    if (!has_lj)
        return coulomb;
    const hx_pair_term term = lennard_jones_term<true, false>(r_min, strength, r2, inverse_r);
    return (r2 < 1 ? coulomb : 0) + (SWITCHED ? prolate_switched(term, r2, inverse_r, scale) : term).energy;
}

/* Turns OpenMM's background for a net charge, which take_potential_energy has, into this split's. */
HX_FN double prolate_background_shift(const replica *self) {
    const double charge = self->current_state->header.net_charge, cutoff = self->coulomb_cutoff, alpha = EWALD_ALPHA;
    const double excess = PROLATE_BACKGROUND * cutoff * cutoff - HX_PI / (2 * alpha * alpha);
    return -HX_COULOMB * excess * charge * charge / box_volume(self);
}

/* ---- The window. Points k and 4 - k mirror each other, so they share the even and the odd part of a polynomial. ----
 */

/* The sum over every second power of s from `first` on, divided by s^first; of the weight, or of its derivative by t.
 */
template <int point, bool of_derivative, int first> HX_FN real window_part(real s2) {
    constexpr int POWER = first + of_derivative;
    constexpr real COEFFICIENT = (real)(PROLATE_WINDOW.powers[point][POWER] * (of_derivative ? 2 * POWER : 1));
    if constexpr (POWER + 2 > WINDOW_DEGREE)
        return COEFFICIENT;
    else
        return hx_fma(window_part<point, of_derivative, first + 2>(s2), s2, COEFFICIENT);
}

template <int point, bool of_derivative> HX_FN void window_couple(real s, real *values) {
    const real even = window_part<point, of_derivative, 0>(s * s), odd = window_part<point, of_derivative, 1>(s * s);
    values[point] = hx_fma(odd, s, even);
    values[HX_SPLINE_ORDER - 1 - point] = of_derivative ? hx_fma(odd, s, -even) : hx_fma(-odd, s, even);
}

/* Like hx_spline_weights, or hx_spline_derivatives. */
template <bool of_derivative> HX_FN void prolate_window(real t, real values[HX_SPLINE_ORDER]) {
    const real s = hx_fma(t, 2, -1);
    window_couple<0, of_derivative>(s, values);
    window_couple<1, of_derivative>(s, values);
    values[2] = of_derivative ? s * window_part<2, true, 1>(s * s) : window_part<2, false, 0>(s * s);
}

#endif
