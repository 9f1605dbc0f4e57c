/* The pairs of a few atoms with all their neighbours: CustomNonbondedForce's interaction groups, and for the energy
 * matrix the atoms whose parameters in the hot kernel depend on the state.
 *
 * The host gives every pair to one of its atoms, the i-atom (server/engine/cuda/forces/group_pair_layout.c). Atoms that
 * are in the same sets form a class, and a table says how many times an i-atom of one class meets an atom of another.
 */
#ifndef HX_NONBONDED_GROUP_PAIRS_CUH
#define HX_NONBONDED_GROUP_PAIRS_CUH

#include "core/bounds.cuh"
#include "forces/term.cuh"

/* ---- What a pair of atoms yields in a state: the two kinds of Set::Pair ---- */

template <typename Pair> struct custom_group_pair {
    static constexpr bool HAS_REACH = Pair::HAS_REACH;
    static constexpr real REACH = Pair::REACH;

    HX_FN hx_pair_term evaluate(const hx_topology &topology, const state *in, int i_atom, int atom, real r2) {
        real parameter[HX_LENGTH(true, 2 * Pair::PARAMETERS)];
        const real *const own = pair_parameters_in_state<Pair>(topology, in, i_atom);
        const real *const other = pair_parameters_in_state<Pair>(topology, in, atom);
        HX_UNROLL
        for (int k = 0; k < Pair::PARAMETERS; k++) {
            parameter[k] = __ldg(own + k);
            parameter[Pair::PARAMETERS + k] = __ldg(other + k);
        }
        return custom_pair<Pair>(r2, parameter, in->global, topology.reals + TABLES_AT);
    }
};

/* Only its energy is ever asked for. */
struct alchemical_group_pair {
    static constexpr bool HAS_REACH = HAS_CUTOFF;
    static constexpr real REACH = CUTOFF;

    HX_FN hx_pair_term evaluate(const hx_topology &topology, const state *in, int i_atom, int atom, real r2) {
        const real4 a = particle_in_state(topology, in, i_atom), b = particle_in_state(topology, in, atom);
        const real energy =
            pair_value<true, true>(r2 + ENERGY_SOFTENING, a.x * (real)HX_COULOMB * b.x, a.y + b.y, a.z * b.z);
        return hx_pair_make(LJPME ? energy + dispersion_value<true>(r2, a.y, b.y, a.z * b.z) : energy, 0);
    }
};

/* ---- Finding an i-atom's pairs ---- */

constexpr int GROUP_PAIR_THREADS = GROUP_PAIR_WARPS * HX_WARP;
constexpr int GROUP_PAIR_QUEUE = 2 * HX_WARP;

struct group_pair {
    real3 d; /* from the other atom to the i-atom */
    int32_t slot;
    int32_t atom; /* while it is queued, with its HX_MAY_BE_EXCLUDED flag */
    real weight;
};

struct group_pair_memory {
    int32_t near[GROUP_PAIR_QUEUE];
    group_pair pairs[GROUP_PAIR_QUEUE]; /* a ring */
};

/* Whether some image of a box may be within reach of a point. Where a second image along z or y is close too, the axes
 * after it are not tested, because that image is shifted along them. */
HX_FN bool may_reach(const hx_pbc &pbc, real3 point, const bounds &box, real reach) {
    real3 d = hx_sub(xyz(box.centre), point);
    if (WRAPPED) {
        d = hx_minimum_image(&pbc, d);
        if (hx_abs(d.z) + box.half.z + reach > pbc.cz)
            d.x = d.y = 0;
        if (hx_abs(d.y) + box.half.y + reach > pbc.by)
            d.x = 0;
    }
    return gap_squared(d, xyz(box.half)) < reach * reach;
}

HX_FN bool is_listed(const int32_t *items, int first, int end, int atom) {
    while (first < end) {
        const int middle = (first + end) / 2, item = __ldg(items + middle);
        if (item == atom)
            return true;
        first = item < atom ? middle + 1 : first;
        end = item < atom ? end : middle;
    }
    return false;
}

template <typename Set> struct group_pair_search {
    /* The sorted positions serve a force whose periodicity is the sort's. Any other takes no short cut. */
    static constexpr bool USES_SORT = Set::USES_BOX == WRAPPED;
    const replica *self;
    const int32_t *integers;
    hx_pbc pbc;
    int atom, slot, own_class;
    real3 position;

    HX_METHOD group_pair_search(const replica *of, const hx_topology &topology, int i_index)
        : self(of), integers(topology.integers), pbc(of->pbc) {
        atom = integers[Set::ATOMS_AT + i_index - Set::FIRST_I_ATOM];
        own_class = integers[Set::CLASSES_AT + atom] & ~HX_MAY_BE_EXCLUDED;
        slot = self->base[atom].tag;
        position = xyz(self->sorted_xq[slot]);
    }

    HX_METHOD bool is_near(int cluster) const {
        return !USES_SORT || !Set::Pair::HAS_REACH ||
               may_reach(pbc, position, self->current_bounds[cluster], Set::Pair::REACH + BOUNDS_MARGIN);
    }

    /* Of the 32 superclusters that are this warp's from `first` on, those that may hold a neighbour. */
    HX_METHOD uint32_t near_superclusters(int first) const {
        const int super = first + hx_lane() * GROUP_PAIR_WARPS;
        const real3 scales = self->to_sort_frame;
        return hx_warp_ballot(super < SUPERCLUSTERS &&
                              (!USES_SORT || !Set::Pair::HAS_REACH ||
                               may_reach(self->sort_pbc, times(position, scales), self->super_bounds[super],
                                         reach_in_sort_frame(self, Set::Pair::REACH))));
    }

    /* Its weight is zero unless the pair counts. Within a class, parity shares the pairs out evenly. */
    HX_METHOD group_pair pair_with(int other_slot) const {
        const int other = self->atom_in[other_slot];
        real3 d = USES_SORT ? hx_sub(position, xyz(self->sorted_xq[other_slot]))
                            : displacement(self->base[other], self->drift[other], self->base[atom], self->drift[atom]);
        if (Set::USES_BOX)
            d = hx_minimum_image(&pbc, d);
        const int label = __ldg(integers + Set::CLASSES_AT + other), other_class = label & ~HX_MAY_BE_EXCLUDED;
        const int weight = __ldg(integers + Set::WEIGHTS_AT + own_class * Set::CLASSES + other_class);
        const bool counts = (!Set::Pair::HAS_REACH || hx_norm2(d) < Set::Pair::REACH * Set::Pair::REACH) &
                            (other_class != own_class || ((atom ^ other) & 1 ? atom > other : atom < other));
        return {d, other_slot, other | (label & HX_MAY_BE_EXCLUDED), counts ? (real)weight : 0};
    }

    /* Exclusions are looked up last, when the warp is full. */
    HX_METHOD group_pair unless_excluded(group_pair pair) const {
        const int32_t *const starts = integers + Set::EXCLUSION_STARTS_AT + atom;
        const bool may_be_excluded = pair.atom & HX_MAY_BE_EXCLUDED;
        pair.atom &= ~HX_MAY_BE_EXCLUDED;
        if (may_be_excluded && is_listed(integers + Set::EXCLUSION_ITEMS_AT, starts[0], starts[1], pair.atom))
            pair.weight = 0;
        return pair;
    }

    /* Calls visit(pair) with all lanes, for this warp's share of the pairs; a spare lane's pair has no weight. */
    template <typename Visit> HX_METHOD void for_pairs(group_pair_memory &memory, Visit visit) const {
        constexpr int PER_PASS = HX_WARP / HX_CLUSTER;
        int queue_start = 0, queue_end = 0, first_super = hx_warp_uniform(hx_warp_in_block());
        uint32_t supers = near_superclusters(first_super);
        for (bool scanned = false; !scanned;) {
            int count = 0;
            while (!scanned && count <= GROUP_PAIR_QUEUE - HX_WARP) {
                if (supers != 0) {
                    const int cluster =
                        (first_super + (__ffs(supers) - 1) * GROUP_PAIR_WARPS) * HX_SUPERCLUSTER + hx_lane();
                    const bool keep = cluster < CLUSTERS && is_near(cluster);
                    const int rank = hx_warp_compact(keep, &count);
                    if (keep)
                        memory.near[rank] = cluster;
                    supers &= supers - 1;
                } else {
                    first_super += GROUP_PAIR_THREADS;
                    scanned = first_super >= SUPERCLUSTERS;
                    supers = scanned ? 0 : near_superclusters(first_super);
                }
            }
            __syncwarp();
            int first = 0;
            do {
                const int index = first + hx_lane() / HX_CLUSTER;
                const int other_slot = index < count ? memory.near[index] * HX_CLUSTER + hx_lane() % HX_CLUSTER : ATOMS;
                const group_pair found = other_slot < ATOMS ? pair_with(other_slot) : group_pair{};
                const int rank = hx_warp_compact(found.weight != 0, &queue_end);
                if (found.weight != 0)
                    memory.pairs[rank % GROUP_PAIR_QUEUE] = found;
                first += PER_PASS;
                __syncwarp();
                const int least = scanned && first >= count ? 1 : HX_WARP;
                for (; queue_end - queue_start >= least; queue_start += HX_WARP) {
                    const bool present = queue_start + hx_lane() < queue_end;
                    group_pair pair = memory.pairs[(queue_start + (present ? hx_lane() : 0)) % GROUP_PAIR_QUEUE];
                    pair.weight = present ? pair.weight : 0;
                    visit(unless_excluded(pair));
                }
                __syncwarp();
            } while (first < count);
        }
    }
};

template <typename Set>
HX_FN void add_group_pair_forces(const hx_launch &launch, group_pair_memory &memory, int i_index) {
    replica *const self = own_replica(launch);
    const group_pair_search<Set> search(self, launch.topology, i_index);
    const force_sums sums = forces_of(self, launch);
    const state *const in = self->current_state;
    real3 total = hx_real3(0, 0, 0);
    search.for_pairs(memory, [&](const group_pair &pair) {
        if (pair.weight == 0)
            return;
        const hx_pair_term value = Set::Pair::evaluate(launch.topology, in, search.atom, pair.atom, hx_norm2(pair.d));
        const real3 force = hx_scale(pair.d, value.force_over_r * pair.weight);
        total = hx_add(total, force);
        add_force(sums, pair.slot, hx_negate(force));
    });
    total = sum_over_warp(total);
    if (hx_lane() == 0)
        add_force(sums, search.slot, total);
}

template <typename Set>
HX_FN void add_group_pair_energies(const hx_launch &launch, const hx_state_picks &picks, group_pair_memory &memory,
                                   int i_index) {
    const hx_state_list &list = picks.list;
    const uint64_t wanted = list.count > 0 ? picks.wanted[blockIdx.y] : 1;
    if (wanted == 0)
        return;
    replica *const self = own_replica(launch);
    const group_pair_search<Set> search(self, launch.topology, i_index);
    search.for_pairs(memory, [&](const group_pair &pair) {
        /* Each lane keeps the sum of one state, so that the warp adds 32 to their accumulators at once. */
        for (int first = 0; first < HX_LAUNCH_STATES && wanted >> first != 0; first += HX_WARP) {
            real own_sum = 0;
            for (uint32_t left = (uint32_t)(wanted >> first); left != 0; left &= left - 1) {
                const int lane = __ffs(left) - 1;
                const state *const in = list.count > 0 ? list.states[first + lane] : self->current_state;
                const real energy =
                    Set::Pair::evaluate(launch.topology, in, search.atom, pair.atom, hx_norm2(pair.d)).energy;
                const real sum = hx_warp_sum(pair.weight != 0 ? pair.weight * energy : 0);
                own_sum = hx_lane() == lane ? sum : own_sum;
            }
            if (own_sum != 0)
                add_to_accumulator(
                    own_accumulators(launch) + (list.count > 0 ? FORCES + first + hx_lane() : Set::FORCE), own_sum);
        }
    });
}

#endif
