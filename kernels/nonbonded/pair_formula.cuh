/* NonbondedForce's pair interaction, arranged for the fewest instructions. It equals the formulas of physics/pair.h.
 *
 * Coulomb's law is screened by two smooth functions of r^2, which the host prints as polynomials for the System's
 * method (server/engine/cuda/forces/pme/screening.c):
 *
 *   energy = qq (1 / r - energy_screen(r^2))        force / r = qq (1 / r^3 - force_screen(r^2))
 *
 * With x = (r_min / r)^6, Lennard-Jones has energy = epsilon x (x - 2) and force / r = 12 epsilon x (x - 1) / r^2. */
#ifndef HX_NONBONDED_PAIR_FORMULA_CUH
#define HX_NONBONDED_PAIR_FORMULA_CUH

#include "core/replica.cuh"
#include "physics/dispersion.h"

/* Added to r^2, so that atoms without parameters may coincide, while atoms with them overflow there. For forces, x must
 * stay finite and x^2 must not; for energies, two charges must be past the range of an accumulator. */
constexpr real FORCE_SOFTENING = MIXED ? (real)1e-10 : (real)1e-60;
constexpr real ENERGY_SOFTENING = (real)1e-36;

template <bool for_energy> HX_FN real softened_square(real3 d) {
    return hx_fma(d.z, d.z, hx_fma(d.y, d.y, hx_fma(d.x, d.x, for_energy ? ENERGY_SOFTENING : FORCE_SOFTENING)));
}

/* Of a softened square. In double precision this leaves out the library's branch for zero and denormals, which would
 * keep a lane's eight pairs from overlapping. */
HX_FN real inverse_root(real r2) {
#if defined(__CUDA_ARCH__) && !defined(HX_SINGLE)
    double rough;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(r2));
    const double excess = hx_fma(-r2 * rough, rough, 1);
    return hx_fma(rough * excess, hx_fma(excess, 0.375, 0.5), rough);
#else
    return hx_rsqrt(r2);
#endif
}

template <bool for_energy> HX_FN real sixth_power(real r_min, real inverse_r) {
    const real ratio = for_energy ? hx_min(r_min * inverse_r, 1000) : r_min * inverse_r;
    const real square = ratio * ratio;
    return square * square * square;
}

/* `strength` is 12 epsilon. */
template <bool for_energy, bool switched>
HX_FN hx_pair_term lennard_jones_term(real r_min, real strength, real r2, real inverse_r) {
    const real x = sixth_power<for_energy>(r_min, inverse_r);
    const real scaled = strength * x;
    const hx_pair_term term = hx_pair_make(scaled * hx_fma(x, (real)(1.0 / 12), (real)(-1.0 / 6)),
                                           hx_fma(scaled, x, -scaled) * (inverse_r * inverse_r));
    if (!switched)
        return term;
    return hx_switched(term, r2 * inverse_r, inverse_r, SWITCH_DISTANCE, 1 / (CUTOFF - SWITCH_DISTANCE));
}

/* The energy, or the force over r, of a pair inside the cutoff. */
template <bool for_energy, bool has_lj> HX_FN real pair_value(real r2, real qq, real r_min, real strength) {
    const real inverse_r = inverse_root(r2), inverse_r2 = inverse_r * inverse_r;
    real value = 0;
    if (CHARGED)
        value = qq * (for_energy ? inverse_r - energy_screen(r2) : hx_fma(inverse_r2, inverse_r, -force_screen(r2)));
    if (!has_lj)
        return value;
    if (for_energy || SWITCHED) {
        const hx_pair_term term = lennard_jones_term<for_energy, SWITCHED>(r_min, strength, r2, inverse_r);
        const real addition = for_energy ? term.energy : term.force_over_r;
        return CHARGED ? value + addition : addition;
    }
    const real x = sixth_power<false>(r_min, inverse_r);
    const real scaled = strength * x;
    return hx_fma(hx_fma(scaled, x, -scaled), inverse_r2, value);
}

/* Adds a pair's force over r to `sum`, in fewer instructions than it takes to find it and add it. */
HX_FN real add_pair_force(real sum, real r2, real qq, real r_min, real strength) {
    if (SWITCHED)
        return sum + pair_value<false, true>(r2, qq, r_min, strength);
    const real inverse_r = inverse_root(r2), x = sixth_power<false>(r_min, inverse_r), scaled = strength * x;
    if (force_screen(0) != 0) /* a reaction field, for which this is known at compile time */
        sum = hx_fma(-qq, force_screen(r2), sum);
    return hx_fma(hx_fma(qq, inverse_r, hx_fma(scaled, x, -scaled)), inverse_r * inverse_r, sum);
}

/* What LJPME adds to that. Its energy is shifted so that, with Lennard-Jones, it ends at zero. */
template <bool for_energy> HX_FN real dispersion_value(real r2, real size, real other_size, real strength) {
    const real product = size * other_size, c6 = (real)(32.0 / 3) * strength * product * product * product;
    const hx_pair_term term = hx_dispersion_direct(c6, r2, DISPERSION_ALPHA);
    if (!for_energy)
        return term.force_over_r;
    return hx_fma(-c6, DISPERSION_AT_CUTOFF, term.energy) -
           lennard_jones_term<true, false>(size + other_size, strength, CUTOFF * CUTOFF, 1 / CUTOFF).energy;
}

/* ---- Lennard-Jones from a table by atom type: energy = c12 / r^12 - c6 / r^6, with the switch of `Pair` ---- */

struct alignas(2 * sizeof(real)) lennard_jones_coefficients {
    real c12, c6;
};

HX_FN lennard_jones_coefficients load_coefficients(const lennard_jones_coefficients *entry) {
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    const float2 both = __ldg((const float2 *)entry);
    return {both.x, both.y};
#else
    return *entry;
#endif
}

/* hx_switched's polynomial about its middle. With v from 1 where it starts to -1 at the cutoff, and g = 1 - v^2, the
 * switch is 1/2 + v (1/2 + g/4 + 3 g^2/16), and it falls with r by 15 g^2 / (8 width). */
struct switch_point {
    real value, g2;
};

template <typename Pair> HX_FN switch_point switch_at(real r, real scale) {
    constexpr real WIDTH = Pair::REACH - Pair::SWITCH;
    const real v = hx_min(hx_fma(r, -2 / WIDTH, (Pair::REACH + Pair::SWITCH) / WIDTH), 1);
    const real g = hx_fma(-v, v, 1), g2 = g * g;
    return {hx_fma(v, hx_fma(g2, scale * 3 / 16, hx_fma(g, scale / 4, scale / 2)), scale / 2), g2};
}

template <typename Pair> HX_FN real typed_energy(real r2, lennard_jones_coefficients pair) {
    const real inverse_r = inverse_root(r2), inverse_r2 = hx_min(inverse_r * inverse_r, (real)1e10);
    const real inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2;
    const real energy = hx_fma(pair.c12, inverse_r6, -pair.c6) * inverse_r6;
    return Pair::SWITCH < 0 ? energy : energy * switch_at<Pair>(r2 * inverse_r, 1).value;
}

/* Adds `scale` times the force over r to `value`. */
template <typename Pair> HX_FN real add_typed_force(real value, real r2, lennard_jones_coefficients pair, real scale) {
    const real inverse_r = inverse_root(r2), inverse_r2 = inverse_r * inverse_r;
    const real inverse_r6 = inverse_r2 * inverse_r2 * inverse_r2;
    const real energy = hx_fma(pair.c12, inverse_r6, -pair.c6), force = hx_fma(pair.c12, inverse_r6, energy);
    if (Pair::SWITCH < 0)
        return hx_fma(force * inverse_r6 * inverse_r2, 6 * scale, value);
    constexpr real FALL = 15 / (8 * (Pair::REACH - Pair::SWITCH));
    const switch_point at = switch_at<Pair>(r2 * inverse_r, 6 / FALL);
    return hx_fma(hx_fma(force * inverse_r, at.value, energy * at.g2) * inverse_r6 * inverse_r, FALL * scale, value);
}

#endif
