/* The cheap energy of water exchange (physics/water.h), and the memory that a chain works in.
 *
 * A chain keeps its own copy of the sorted positions and their bounding boxes. A water that moves keeps its slots, and
 * its clusters' boxes grow to cover everything, so the search stays right with no new sort. */
#ifndef HX_METHODS_WATER_ENERGY_CUH
#define HX_METHODS_WATER_ENERGY_CUH

#include "methods/water_records.h"
#include "nonbonded/group_pairs.cuh"
#include "physics/water.h"

/* Every water's cheap energy and side, and the weights that follow. */
struct census {
    hx_water_side sides[2];
    uint64_t running_sums[2][WATERS];
    real energies[WATERS];
    uint8_t side_of[WATERS];
};

struct saved_atom {
    real3 base, drift, velocity;
};

struct chain_memory {
    bool runs, undone;
    hx_water_rules rules;
    real beta;
    real3 centre;
    double old_energy;
    real cheap_change;
    int32_t passed, inside_before, inside_after;
    real proposed_energies[MOST_PROPOSALS];
    bool survives[MOST_PROPOSALS];

    tagged3 points[SLOTS]; /* the tag is the atom */
    real4 particles[SLOTS];
    bounds cluster_bounds[CLUSTERS], super_bounds[SUPERCLUSTERS];
    real3 locations[WATERS], arms[WATERS][WATER_SIZE];
    saved_atom saved[WATERS][WATER_SIZE];
    census censuses[2];
};

static_assert(sizeof(chain_memory) <= SCRATCH_BYTES, "the host's bound must hold");

/* ---- Two atoms. The lower is a formula's first, as on the CPU. ---- */

template <typename Pair>
HX_FN real formula_energy(const hx_topology &topology, const state *in, int a, int b, real r2) {
    return r2 < Pair::REACH * Pair::REACH ? Pair::evaluate(topology, in, min(a, b), max(a, b), r2).energy : 0;
}

HX_FN real group_pair_sets_energy(set_list<>, const hx_topology &, const state *, int, int, real) {
    return 0;
}

/* A set's weights give each pair of classes to one of the two. */
template <typename Set, typename... Rest>
HX_FN real group_pair_sets_energy(set_list<Set, Rest...>, const hx_topology &topology, const state *in, int a, int b,
                                  real r2) {
    const real rest = group_pair_sets_energy(set_list<Rest...>(), topology, in, a, b, r2);
    if (!Set::USES_BOX)
        return rest;
    const int32_t *const classes = topology.integers + Set::CLASSES_AT, *const weights =
                                                                            topology.integers + Set::WEIGHTS_AT;
    const int first = __ldg(classes + a) & ~HX_MAY_BE_EXCLUDED, second = __ldg(classes + b) & ~HX_MAY_BE_EXCLUDED;
    const int weight =
        max(__ldg(weights + first * Set::CLASSES + second), __ldg(weights + second * Set::CLASSES + first));
    return weight == 0 ? rest : hx_fma((real)weight, formula_energy<typename Set::Pair>(topology, in, a, b, r2), rest);
}

/* A supercluster spans the box's height, where may_reach must pass everything; so this tests each layer of images. */
HX_FN bool tall_box_may_reach(const hx_pbc &pbc, real3 point, const bounds &box, real reach) {
    const real3 nearest = hx_minimum_image(&pbc, hx_sub(xyz(box.centre), point));
    bool near = box.half.z + reach > (real)1.5 * pbc.cz;
    HX_UNROLL
    for (int layer = -1; layer <= 1; layer++) {
        real3 d = hx_add_scaled(nearest, hx_real3(pbc.cx, pbc.cy, pbc.cz), (real)layer);
        d = hx_add_scaled(d, hx_real3(pbc.bx, pbc.by, 0), -hx_rint(d.y * pbc.inverse.y));
        const bool has_second_row = hx_abs(d.y) + box.half.y + reach > pbc.by;
        d.x = has_second_row ? 0 : hx_fma(-hx_rint(d.x * pbc.inverse.x), pbc.ax, d.x);
        near |= gap_squared(d, xyz(box.half)) < reach * reach;
    }
    return near;
}

/* What a kernel needs to find cheap energies in its replica. */
struct cheap_energy {
    const hx_topology &topology;
    const state *in;
    chain_memory &memory;
    const int32_t *water_atoms;
    hx_pbc pbc;

    HX_METHOD cheap_energy(const hx_launch &launch, const hx_water_call &call)
        : topology(launch.topology), in(own_replica(launch)->current_state),
          memory(*(chain_memory *)(call.scratch + blockIdx.y * SCRATCH_BYTES)), water_atoms(call.water_atoms),
          pbc(own_replica(launch)->pbc) {}

    /* Or -1, past the water's last. */
    HX_METHOD int atom_of(int water, int k) const { return __ldg(water_atoms + water * WATER_SIZE + k); }

    /* The particles hold a charge, a size and a strength (replica.cuh). */
    HX_METHOD real of_pair(int a, real4 particle_a, int b, real4 particle_b, real r2) const {
        constexpr real SIGMA_OVER_R_MIN = (real)0.89089871814033930;
        const hx_water_field field = {FIELD_CUTOFF, FIELD_CURVATURE, FIELD_SHIFT, FIELD_SWITCH, FIELD_INVERSE_WIDTH};
        real energy = hx_water_pair(&field, r2, (real)HX_COULOMB * particle_a.x * particle_b.x,
                                    SIGMA_OVER_R_MIN * (particle_a.y + particle_b.y),
                                    particle_a.z * particle_b.z * (real)(1.0 / 3));
        energy += group_pair_sets_energy(force_group_pair_sets(), topology, in, a, b, r2);
#ifdef SHARED_PAIR
        energy += formula_energy<custom_group_pair<SHARED_PAIR>>(topology, in, a, b, r2);
#endif
        return hx_water_bounded(energy);
    }

    /* This lane's share of the energy of a water's atom with a supercluster. Eight lanes take each near cluster. */
    HX_METHOD real with_supercluster(int super, const int (&own)[WATER_SIZE], int atom, real4 particle,
                                     real3 point) const {
        const int cluster = super * HX_SUPERCLUSTER + hx_lane();
        uint32_t near = hx_warp_ballot(
            cluster < CLUSTERS && may_reach(pbc, point, memory.cluster_bounds[cluster], PAIR_REACH + BOUNDS_MARGIN));
        real share = 0;
        while (near != 0) {
            int slot = ATOMS;
            HX_UNROLL
            for (int run = 0; run < HX_WARP / HX_CLUSTER; run++) {
                if (near != 0 && hx_lane() / HX_CLUSTER == run)
                    slot = (super * HX_SUPERCLUSTER + __ffs(near) - 1) * HX_CLUSTER + hx_lane() % HX_CLUSTER;
                near &= near - 1;
            }
            if (slot >= ATOMS)
                continue;
            const tagged3 other = memory.points[slot];
            const real r2 = hx_norm2(hx_minimum_image(&pbc, hx_sub(xyz(other), point)));
            bool counts = r2 < PAIR_REACH * PAIR_REACH;
            HX_UNROLL
            for (int k = 0; k < WATER_SIZE; k++)
                counts &= other.tag != own[k];
            if (counts)
                share += of_pair(atom, particle, other.tag, memory.particles[slot], r2);
        }
        return share;
    }

    /* Of a water that is turned and put at `location`, with all other atoms. A whole warp calls it. */
    HX_METHOD real of_water(int water, real3 location, hx_rotation rotation) const {
        int own[WATER_SIZE];
        HX_UNROLL
        for (int k = 0; k < WATER_SIZE; k++)
            own[k] = atom_of(water, k);
        real share = 0;
        _Pragma("unroll 1") for (int k = 0; k < WATER_SIZE && atom_of(water, k) >= 0; k++) {
            const int atom = atom_of(water, k);
            const real4 particle = particle_in_state(topology, in, atom);
            const real3 point = hx_add(memory.centre, hx_add(location, hx_rotate(rotation, memory.arms[water][k])));
            for (int first = 0; first < SUPERCLUSTERS; first += HX_WARP) {
                const int super = first + hx_lane();
                uint32_t near =
                    hx_warp_ballot(super < SUPERCLUSTERS && tall_box_may_reach(pbc, point, memory.super_bounds[super],
                                                                               PAIR_REACH + BOUNDS_MARGIN));
                for (; near != 0; near &= near - 1)
                    share += with_supercluster(first + __ffs(near) - 1, own, atom, particle, point);
            }
        }
        return hx_warp_sum(share);
    }

    /* Of a water that is turned and put at `location`, with one other water where it is. */
    HX_METHOD real of_two_waters(int water, real3 location, hx_rotation rotation, int other) const {
        const real3 between = hx_sub(memory.locations[other], location);
        real energy = 0;
        _Pragma("unroll 1") for (int k = 0; k < WATER_SIZE && atom_of(water, k) >= 0; k++) {
            const real3 from = hx_sub(between, hx_rotate(rotation, memory.arms[water][k]));
            _Pragma("unroll 1") for (int l = 0; l < WATER_SIZE; l++) {
                const real r2 = hx_norm2(hx_minimum_image(&pbc, hx_add(from, memory.arms[other][l])));
                if (r2 >= PAIR_REACH * PAIR_REACH || atom_of(other, l) < 0)
                    continue;
                const int a = atom_of(water, k), b = atom_of(other, l);
                energy += of_pair(a, particle_in_state(topology, in, a), b, particle_in_state(topology, in, b), r2);
            }
        }
        return energy;
    }
};

#endif
