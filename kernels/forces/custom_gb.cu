/* CustomGBForce, in the kernels of gb_passes.cuh, which says how threads map to the work.
 *
 * The host prints a struct for each force, with the formulas of its three passes, and lists them as custom_gb_forces.
 * server/model/forces/gb_formulas.h gives the order of each formula's inputs and outputs. */
#include "forces/gb_passes.cuh"

template <typename Force> struct custom_gb_model {
    static constexpr int PARAMETERS = Force::PARAMETERS, CARRIED = Force::CARRIED;
    static constexpr int QUADS = CUSTOM_GB_QUADS, PARTS = CUSTOM_GB_PARTS;
    static constexpr int SCREENING_TERMS = Force::screening::TERMS, ENERGY_TERMS = Force::energy::TERMS,
                         CHAIN_TERMS = Force::chain::TERMS;
    static constexpr bool SCREENING_EXCLUDES = Force::screening::EXCLUDES, ENERGY_EXCLUDES = Force::energy::EXCLUDES;
    static constexpr bool READS_POSITIONS = Force::READS_POSITIONS, TAKES_NONBONDED = Force::TAKES_NONBONDED;
    using inputs = gb_atom_inputs<CARRIED>;

    template <typename Replica> HX_FN auto &scratch(Replica *self) { return self->custom_gb; }

    /* Returns the force on the atom, and its energy as w. */
    template <typename Pass> HX_FN real4 run_atom(const inputs &atom, real *terms) {
        real measures[4 + CARRIED] = {atom.screening, atom.position.x, atom.position.y, atom.position.z};
        real outputs[3 + Pass::TERMS];
        HX_UNROLL
        for (int k = 0; k < CARRIED; k++)
            measures[4 + k] = atom.du_dvalues[k];
        const real energy = Pass::of_atom(measures, atom.parameters, atom.globals, atom.tables, outputs);
        HX_UNROLL
        for (int t = 0; t < Pass::TERMS; t++)
            terms[t] = outputs[3 + t];
        return {outputs[0], outputs[1], outputs[2], energy};
    }

    template <typename Pass, bool is_near>
    HX_FN real run_pair(gb_pair pair, const real *first, const real *second, const real *tables, real *derivatives) {
        const real inverse_r = inverse_root(pair.r2);
        const real measures[] = {pair.r2, pair.r2 * inverse_r, inverse_r, (real)pair.included};
        real terms[HX_LENGTH(true, 2 * Pass::TERMS)];
        HX_UNROLL
        for (int t = 0; t < Pass::TERMS; t++) {
            terms[2 * t] = first[t];
            terms[2 * t + 1] = second[t];
        }
        return is_near ? Pass::of_pair(measures, terms, nullptr, tables, derivatives)
                       : Pass::of_far_pair(measures, terms, nullptr, tables, derivatives);
    }

    HX_FN void screening_terms(const inputs &atom, real *terms) { run_atom<typename Force::screening>(atom, terms); }

    template <bool is_near>
    HX_FN gb_screening screening(gb_pair pair, const real *own, const real *other, const real *tables) {
        return {run_pair<typename Force::screening, is_near>(pair, own, other, tables, nullptr),
                run_pair<typename Force::screening, is_near>(pair, other, own, tables, nullptr), 1};
    }

    HX_FN real energy_terms(const inputs &atom, real *terms) { return run_atom<typename Force::energy>(atom, terms).w; }

    HX_FN gb_pair_energy<CARRIED> pair_energy(const hx_gb_record &, gb_pair pair, const real *own, const real *other,
                                              const real *tables) {
        real derivatives[1 + 2 * CARRIED];
        const real energy = run_pair<typename Force::energy, true>(pair, own, other, tables, derivatives);
        gb_pair_energy<CARRIED> term = {energy, derivatives[0], {}, {}, 1};
        HX_UNROLL
        for (int k = 0; k < CARRIED; k++) {
            term.by_own[k] = derivatives[1 + 2 * k];
            term.by_other[k] = derivatives[2 + 2 * k];
        }
        return term;
    }

    HX_FN real3 chain_terms(const inputs &atom, real *terms) {
        return xyz(run_atom<typename Force::chain>(atom, terms));
    }

    template <bool is_near>
    HX_FN real chain_force(gb_pair pair, const real *own, const real *other, const real *tables) {
        return run_pair<typename Force::chain, is_near>(pair, own, other, tables, nullptr) +
               run_pair<typename Force::chain, is_near>(pair, other, own, tables, nullptr);
    }
};

template <typename Stage, typename Force, typename... Rest>
HX_FN void pick_custom_gb(custom_gb_list<Force, Rest...>, int index, Stage stage) {
    if (sizeof...(Rest) == 0 || index == Force::INDEX)
        stage(custom_gb_model<Force>());
    else if constexpr (sizeof...(Rest) > 0)
        pick_custom_gb(custom_gb_list<Rest...>(), index, stage);
}

template <typename Stage> HX_FN void with_custom_gb_model(const hx_gb_record &force, Stage stage) {
    pick_custom_gb(custom_gb_forces(), force.index, stage);
}

/* A user's formulas may need any number of registers. */
constexpr gb_blocks CUSTOM_GB_BLOCKS = {};

HX_GB_KERNELS(custom_gb, with_custom_gb_model, CUSTOM_GB_BLOCKS)
