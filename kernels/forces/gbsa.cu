/* GBSAOBCForce in a small System without a box; gbsa_tiles.cu has the rest. In each of the three passes of
 * physics/gbsa.h a warp takes one atom, and its lanes share out all the others. Every pair is so met twice, which
 * spares all atomics but one for each atom. */
#include "core/sums.cuh"
#include "forces/gb_records.h"
#include "physics/gbsa.h"

struct solvation {
    const replica *self;
    const hx_gb_record &force;
    const real4 *particles; /* charge, radius, core and sphere */
    int atom;
};

HX_FN solvation own_solvation(const hx_launch &launch, const hx_gb_record &force) {
    return {own_replica(launch), force, (const real4 *)(launch.topology.reals + force.parameters_at),
            thread_in_replica() / HX_WARP};
}

/* Calls visit(other atom, vector from it to this one, its square) for the lane's share of the neighbours. */
template <typename Visit> HX_FN void for_neighbours(const solvation &own, Visit visit) {
    const tagged3 base = own.self->base[own.atom];
    const real4 drift = own.self->drift[own.atom];
    for (int other = hx_lane(); other < ATOMS; other += HX_WARP) {
        const real3 d = displacement(own.self->base[other], own.self->drift[other], base, drift);
        const real r2 = hx_norm2(d);
        if (other != own.atom && r2 < hx_gb_real(own.force.cutoff_squared))
            visit(other, d, r2);
    }
}

HX_KERNEL(HX_TERM_THREADS) gbsa_radii(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gb_record) force) {
    const solvation own = own_solvation(launch, force);
    if (own.atom >= ATOMS)
        return;
    const real4 particle = own.particles[own.atom];
    real sum = 0;
    for_neighbours(own, [&](int other, real3, real r2) {
        sum += hx_gbsa_screening(hx_sqrt(r2), particle.z, own.particles[other].w).energy;
    });
    const hx_gbsa_term born = hx_gbsa_born(hx_warp_sum(sum), particle.y);
    if (hx_lane() == 0) {
        own_replica(launch)->born_radii[own.atom] = born.value;
        own_replica(launch)->born_chain[own.atom] = born.derivative;
    }
}

/* For forces, it turns the Born radius's derivative by the screening sum into the energy's. */
HX_KERNEL(HX_TERM_THREADS)
gbsa_polarisation(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gb_record) force, int32_t for_energy) {
    replica *const self = own_replica(launch);
    const solvation own = own_solvation(launch, force);
    if (own.atom >= ATOMS)
        return;
    const real4 particle = own.particles[own.atom];
    const real born = self->born_radii[own.atom], charge = particle.x * hx_gb_real(force.prefactor),
               inverse_cutoff = hx_gb_real(force.inverse_cutoff);
    real energy = 0, derivative = 0;
    real3 sum = hx_real3(0, 0, 0);
    for_neighbours(own, [&](int other, real3 d, real r2) {
        const real other_born = self->born_radii[other];
        real du_dproduct = 0;
        const hx_pair_term pair =
            hx_gbsa_pair(charge * own.particles[other].x, r2, born * other_born, inverse_cutoff, &du_dproduct);
        energy = hx_fma((real)0.5, pair.energy, energy);
        derivative = hx_fma(du_dproduct, other_born, derivative);
        sum = hx_add_scaled(sum, d, pair.force_over_r);
    });
    const hx_gbsa_term alone = hx_gbsa_self(charge * particle.x, particle.y, born, hx_gb_real(force.surface_energy));
    if (for_energy) {
        add_warp_to_accumulator(own_accumulators(launch) + force.index, hx_lane() == 0 ? energy + alone.value : energy);
        return;
    }
    derivative = hx_warp_sum(derivative) + alone.derivative;
    sum = sum_over_warp(sum);
    if (hx_lane() == 0) {
        self->born_chain[own.atom] *= derivative;
        add_force(forces_of(self, launch), self->base[own.atom].tag, sum);
    }
}

HX_KERNEL(HX_TERM_THREADS) gbsa_screening_forces(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gb_record) force) {
    replica *const self = own_replica(launch);
    const solvation own = own_solvation(launch, force);
    if (own.atom >= ATOMS)
        return;
    const real4 particle = own.particles[own.atom];
    const real derivative = self->born_chain[own.atom];
    real3 sum = hx_real3(0, 0, 0);
    for_neighbours(own, [&](int other, real3 d, real r2) {
        const real4 partner = own.particles[other];
        const real r = hx_sqrt(r2);
        sum = hx_add_scaled(sum, d,
                            hx_fma(derivative, hx_gbsa_screening(r, particle.z, partner.w).force_over_r,
                                   self->born_chain[other] * hx_gbsa_screening(r, partner.z, particle.w).force_over_r));
    });
    sum = sum_over_warp(sum);
    if (hx_lane() == 0)
        add_force(forces_of(self, launch), self->base[own.atom].tag, sum);
}
