/* Generalized Born solvation as in OpenMM's GBSAOBCForce: model II of Onufriev, Bashford and Case (Proteins 55, 383,
 * 2004), with the ACE surface term. It takes three passes over the pairs, none of them excluded:
 *
 *   1. Each atom sums hx_gbsa_screening over the others, and hx_gbsa_born turns the sum into its Born radius.
 *   2. hx_gbsa_self and hx_gbsa_pair give the energy, the forces at fixed Born radii, and dU/d(Born radius).
 *   3. That derivative, times the Born radius's derivative by the sum, times hx_gbsa_screening's force, gives the rest.
 */
#ifndef HX_PHYSICS_GBSA_H
#define HX_PHYSICS_GBSA_H

#include "physics/pair.h"

#define HX_GBSA_RADIUS_OFFSET ((real)0.009)
#define HX_GBSA_PROBE_RADIUS ((real)0.14)

/* A value, and its derivative by what the function that returns it names. */
typedef struct {
    real value;
    real derivative;
} hx_gbsa_term;

/* The integral of 1 / (4 pi s^4) over the part of another atom's sphere that lies outside one's own, where s is the
 * distance from one's centre, as an "energy". `core` is one's radius less the offset; `sphere` is the other's, times
 * its scale. */
HX_FN hx_pair_term hx_gbsa_screening(real r, real core, real sphere) {
    if (core >= r + sphere)
        return hx_pair_make(0, 0);
    if (r < (real)1e-4) /* the limit for one centre */
        return hx_pair_make(hx_div(1, core) - hx_div(1, sphere), 0);
    const real inverse_r = hx_div(1, r);
    const real near = hx_div(1, hx_max(core, hx_abs(r - sphere))), far = hx_div(1, r + sphere);
    const real squares = (near - far) * (near + far), logarithm = hx_log(hx_div(far, near));
    const real ratio2 = sphere * sphere * inverse_r * inverse_r;
    const real engulfed = core < sphere - r ? 2 * (hx_div(1, core) - near) : 0;
    const real twice = near - far + (real)0.25 * r * (ratio2 - 1) * squares + (real)0.5 * inverse_r * logarithm;
    const real fall = (real)0.125 * (1 + ratio2) * squares + (real)0.25 * logarithm * inverse_r * inverse_r;
    return hx_pair_make((real)0.5 * (twice + engulfed), fall * inverse_r);
}

/* The Born radius, and its derivative by the sum. */
HX_FN hx_gbsa_term hx_gbsa_born(real screening_sum, real radius) {
    const real core = radius - HX_GBSA_RADIUS_OFFSET, psi = screening_sum * core;
    const real burial = hx_tanh(psi * hx_fma(psi, hx_fma(psi, (real)4.85, (real)-0.8), 1));
    const real born = hx_div(1, hx_div(1, core) - hx_div(burial, radius));
    const real burial_derivative = hx_fma(-burial, burial, 1) * hx_fma(psi, hx_fma(psi, (real)14.55, (real)-1.6), 1);
    const hx_gbsa_term term = {born, born * born * burial_derivative * hx_div(core, radius)};
    return term;
}

/* What `qq` below carries besides the charges. */
HX_FN double hx_gbsa_prefactor(double solute_dielectric, double solvent_dielectric) {
    return -HX_COULOMB * (1 / solute_dielectric - 1 / solvent_dielectric);
}

/* An atom's own polarisation and surface energy, and its derivative by the Born radius. */
HX_FN hx_gbsa_term hx_gbsa_self(real qq, real radius, real born, real surface_energy) {
    const real inverse_born = hx_div(1, born), ratio2 = radius * radius * inverse_born * inverse_born;
    const real reach = radius + HX_GBSA_PROBE_RADIUS;
    const real polar = (real)0.5 * qq * inverse_born;
    const real surface = (real)(4 * HX_PI) * surface_energy * reach * reach * ratio2 * ratio2 * ratio2;
    const hx_gbsa_term term = {polar + surface, -hx_fma(6, surface, polar) * inverse_born};
    return term;
}

/* `inverse_cutoff` is 0 without a cutoff. `du_dproduct` is dU/d(the product of the two Born radii). */
HX_FN hx_pair_term hx_gbsa_pair(real qq, real r2, real born_product, real inverse_cutoff, real *du_dproduct) {
    const real spread = hx_div((real)0.25 * r2, born_product), overlap = hx_exp(-spread);
    const real inverse_distance = hx_rsqrt(hx_fma(born_product, overlap, r2));
    const real steepness = qq * inverse_distance * inverse_distance * inverse_distance;
    *du_dproduct = (real)-0.5 * steepness * overlap * (1 + spread);
    return hx_pair_make(qq * (inverse_distance - inverse_cutoff), steepness * hx_fma((real)-0.25, overlap, 1));
}

#endif
