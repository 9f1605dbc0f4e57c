/* Bonded terms, exceptions, and in small Systems every pair: anything with a fixed list of atoms.
 *
 * The host prints a struct for each set of terms that share a formula (server/engine/cuda/codegen/formulas.c). A set's
 * atoms and parameters are stored column by column. Its terms are cut into packs of 32, and a warp takes a pack, so the
 * lanes never diverge. */
#ifndef HX_FORCES_TERM_CUH
#define HX_FORCES_TERM_CUH

#include "core/sums.cuh"
#include "forces/term_atoms.cuh"
#include "nonbonded/pair_formula.cuh"
#include "physics/table.h"
#if HAS_PROLATE
#include "pme/prolate.cuh"
#endif

/* ---- NonbondedForce's own terms. Their parameters are qq, r_min and 12 epsilon; then what the meshes hold of the
 * pair, which is qq under PME, and c6 too under LJPME. ---- */

template <typename Term> HX_FN hx_pair_term undo_mesh(const Term &self, const real *on_mesh, real r2) {
    const real qq = on_mesh[0];
    if constexpr (LJPME)
        return hx_pair_add(hx_ewald_excluded(qq, r2, EWALD_ALPHA),
                           hx_dispersion_excluded(on_mesh[1], r2, DISPERSION_ALPHA));
#if HAS_PROLATE
    if (self.prolate_scale != 0)
        return Term::for_energy ? hx_pair_make(prolate_excluded_energy(qq, r2, self.prolate_scale), 0)
                                : hx_pair_make(0, prolate_excluded_force(qq, r2, self.prolate_scale));
#endif
    return hx_ewald_excluded(qq, r2, EWALD_ALPHA);
}

template <typename Term> HX_FN real exception_term(Term &self, const real *parameter) {
    const real3 d = self.between(0, 1);
    const real r2 = softened_square<Term::for_energy>(d), inverse_r = hx_rsqrt(r2);
    hx_pair_term pair =
        hx_pair_add(hx_coulomb(parameter[0], inverse_r),
                    lennard_jones_term<Term::for_energy, false>(parameter[1], parameter[2], r2, inverse_r));
    if (PME)
        pair = hx_pair_add(pair, undo_mesh(self, parameter + 3, hx_norm2(d)));
    return self.push_apart(d, pair);
}

/* Its parameters are only what the meshes hold. */
template <typename Term> HX_FN real exclusion_term(Term &self, const real *parameter) {
    const real3 d = self.between(0, 1);
    return self.push_apart(d, undo_mesh(self, parameter, hx_norm2(d)));
}

template <typename Term> HX_FN real nonbonded_term(Term &self, const real *parameter) {
    const real3 d = self.between(0, 1);
    const real r2 = softened_square<Term::for_energy>(d);
    const real value = pair_value<Term::for_energy, true>(r2, parameter[0], parameter[1], parameter[2]);
    const real kept = !HAS_CUTOFF || r2 < CUTOFF * CUTOFF ? value : 0;
    return self.push_apart(d, hx_pair_make(kept, kept));
}

/* ---- CustomNonbondedForce. `Pair` is its printed struct. ---- */

template <typename Pair>
HX_FN hx_pair_term custom_pair(real r2, const real *parameter, const real *global, const real *tables) {
    const real inverse_r = hx_rsqrt_or_zero(r2), r = r2 * inverse_r;
    real derivative = 0;
    const real energy = Pair::formula(r, parameter, global, tables, &derivative);
    const hx_pair_term pair = hx_pair_make(energy, inverse_r == 0 ? 0 : -derivative * inverse_r);
    if (Pair::SWITCH < 0)
        return pair;
    return hx_switched(pair, r, inverse_r, Pair::SWITCH, 1 / (Pair::REACH - Pair::SWITCH));
}

template <typename Pair, typename Term>
HX_FN real custom_pair_term(Term &self, const real *parameter, const real *global, const real *tables) {
    const real3 d = self.between(0, 1);
    const real r2 = hx_norm2(d);
    const hx_pair_term pair = custom_pair<Pair>(r2, parameter, global, tables);
    return self.push_apart(d, !Pair::HAS_REACH || r2 < Pair::REACH * Pair::REACH ? pair : hx_pair_make(0, 0));
}

/* ---- Running a pack ---- */

/* The terms of a pack share most of their atoms, and those have nearby numbers. Summing a window of atoms in shared
 * memory first leaves a third of the atomics to global memory, which bound this kernel. The integers are the same. */
struct force_window {
    int32_t *sums; /* [axis][HX_TERM_WINDOW], or null */
    int first_atom;
};

struct term_inputs {
    const hx_topology &topology;
    const state *in;
    const hx_pbc *pbc;
    atom_arrays atoms;
    force_window window;
    real prolate_scale; /* one over the Coulomb cutoff if the launch takes the prolate split, else 0 */
};

HX_FN term_inputs inputs_of(const hx_launch &launch, const state *in, force_window window = {}) {
    replica *const self = own_replica(launch);
    const real scale = HAS_PROLATE && launch.flags & HX_LAUNCH_PROLATE ? self->inverse_coulomb_cutoff : 0;
    return {launch.topology, in, &self->pbc, arrays_of(self, launch), window, scale};
}

/* Out of line, it leaves the usual path short enough for the instruction cache. */
static __device__ __noinline__ void add_large_force(force_sums sums, int slot, real3 force) {
    add_force(sums, slot, force);
}

template <int arity, typename Term>
HX_FN void add_term_forces(const term_inputs &inputs, const int (&atom)[arity], const Term &self) {
    const force_sums &sums = inputs.atoms.forces;
    real size = 0;
    HX_UNROLL
    for (int k = 0; k < arity; k++)
        size += force_size(self.force[k]);
    if (!MIXED || !(size * hx_abs(sums.weight) < sums.narrow_limit)) {
        HX_UNROLL
        for (int k = 0; k < arity; k++)
            add_large_force(sums, self.base[k].tag, self.force[k]);
        return;
    }
    HX_UNROLL
    for (int k = 0; k < arity; k++) {
        const uint32_t in_window = atom[k] - inputs.window.first_atom;
        const real3 scaled = hx_scale(self.force[k], NARROW_SCALE * sums.weight);
        if (inputs.window.sums && in_window < HX_TERM_WINDOW)
            add_narrow(inputs.window.sums + in_window, HX_TERM_WINDOW, scaled);
        else
            add_narrow(sums.narrow + self.base[k].tag, FORCE_SLOTS, scaled);
    }
}

/* Returns this lane's energy, or adds its forces. */
template <typename Set, bool for_energy> HX_FN real run_terms(const term_inputs &inputs, int pack) {
    constexpr int COLUMN = (Set::END_PACK - Set::FIRST_PACK) * HX_WARP;
    const int index = (pack - Set::FIRST_PACK) * HX_WARP + hx_lane();
    const int32_t *const atoms = inputs.topology.integers + Set::ATOMS_AT + index;
    const real *const parameters =
        (Set::IN_STATE ? inputs.in->parameters : inputs.topology.reals) + Set::PARAMETERS_AT + index;
    int atom[Set::ARITY];
    real parameter[HX_LENGTH(true, Set::PARAMETERS)];
    HX_UNROLL
    for (int k = 0; k < Set::ARITY; k++)
        atom[k] = __ldg(atoms + k * COLUMN);
    HX_UNROLL
    for (int k = 0; k < Set::PARAMETERS; k++)
        parameter[k] = __ldg(parameters + k * COLUMN);
    if (atom[0] < 0)
        return 0;

    term<Set::ARITY, Set::USES_BOX, for_energy> self;
    self.pbc = inputs.pbc;
    self.prolate_scale = inputs.prolate_scale;
    HX_UNROLL
    for (int k = 0; k < Set::ARITY; k++) {
        self.base[k] = inputs.atoms.base[atom[k]];
        self.drift[k] = inputs.atoms.drift[atom[k]];
        self.force[k] = hx_real3(0, 0, 0);
    }
    const real energy = Set::evaluate(self, parameter, inputs.in->global, inputs.topology.reals + TABLES_AT);
    if (!for_energy)
        add_term_forces(inputs, atom, self);
    return energy;
}

/* The sets of a System, in the order of their packs. */
template <typename... Sets> struct set_list {};

HX_FN void add_pack_forces(set_list<>, const term_inputs &, int) {}

template <typename Set, typename... Rest>
HX_FN void add_pack_forces(set_list<Set, Rest...>, const term_inputs &inputs, int pack) {
    if (pack < Set::END_PACK)
        run_terms<Set, false>(inputs, pack);
    else
        add_pack_forces(set_list<Rest...>(), inputs, pack);
}

/* Adds its forces, through a window. A block has HX_TERM_THREADS. */
template <typename Sets> HX_FN void run_pack(Sets sets, const hx_launch &launch, int pack) {
    __shared__ int32_t sm_windows[HX_TERM_THREADS / HX_WARP][3 * HX_TERM_WINDOW];
    replica *const self = own_replica(launch);
    int32_t *const sm_sums = sm_windows[hx_warp_in_block()];
    const force_window window = {MIXED ? sm_sums : nullptr, launch.topology.integers[TERM_WINDOWS_AT + pack]};
    for (int k = hx_lane(); MIXED && k < 3 * HX_TERM_WINDOW; k += HX_WARP)
        sm_sums[k] = 0;
    __syncwarp();
    add_pack_forces(sets, inputs_of(launch, self->current_state, window), pack);
    __syncwarp();
    for (int k = hx_lane(); MIXED && k < HX_TERM_WINDOW; k += HX_WARP) {
        const int32_t x = sm_sums[k], y = sm_sums[HX_TERM_WINDOW + k], z = sm_sums[2 * HX_TERM_WINDOW + k];
        if ((x | y | z) == 0)
            continue;
        int32_t *const sums = self->narrow_forces + self->base[window.first_atom + k].tag;
        atomicAdd(sums, x);
        atomicAdd(sums + FORCE_SLOTS, y);
        atomicAdd(sums + 2 * FORCE_SLOTS, z);
    }
}

HX_FN real pack_energy(set_list<>, const term_inputs &, int, int *) {
    return 0;
}

template <typename Set, typename... Rest>
HX_FN real pack_energy(set_list<Set, Rest...>, const term_inputs &inputs, int pack, int *force) {
    if (pack >= Set::END_PACK)
        return pack_energy(set_list<Rest...>(), inputs, pack, force);
    *force = Set::FORCE;
    return run_terms<Set, true>(inputs, pack);
}

#endif
