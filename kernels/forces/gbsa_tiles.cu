/* GBSAOBCForce in a sorted System: the formulas of physics/gbsa.h, arranged for the kernels of gb_passes.cuh, which
 * says how threads map to the work. Nine pairs in ten are so far apart that a short series gives their screening. */
#include "forces/gb_passes.cuh"
#include "physics/gbsa.h"

/* ---- Screening from afar. Outside each other's reach, with u = (sphere / r)^2, its force over r is
 *
 *   sphere^3 / r^6 (4/3 + 12/5 u + 24/7 u^2 + ...)
 *
 * Up to u = 1/8, the cubic below is within 2e-5 of that, and its integral within 7e-6 of the screening. ---- */

template <bool for_force> HX_FN void write_series(real sphere, real *series) {
    const real square = sphere * sphere, cube = square * sphere, fifth = cube * square;
    series[0] = cube * (real)(4.0 / 3 / (for_force ? 1 : 4));
    series[1] = fifth * (real)(2.40167684 / (for_force ? 1 : 6));
    series[2] = fifth * square * (real)(3.32943592 / (for_force ? 1 : 8));
    series[3] = fifth * square * square * (real)(5.91351763 / (for_force ? 1 : 10));
}

HX_FN real sum_series(const real *series, real inverse_r2) {
    return hx_fma(hx_fma(hx_fma(series[3], inverse_r2, series[2]), inverse_r2, series[1]), inverse_r2, series[0]);
}

/* ---- Screening at any distance: hx_gbsa_screening without a branch, so that a lane's eight pairs overlap. ---- */

HX_FN hx_pair_term screening_at(real r2, real core, real inverse_core, real sphere) {
    const real inverse_r = choose(r2 >= (real)1e-8, hx_rsqrt(r2), 0), r = r2 * inverse_r;
    const real inner = hx_max(core, hx_abs(r - sphere)), outer = hx_max(core, r + sphere);
    const real inverse_both = hx_div(1, inner * outer), near = outer * inverse_both, far = inner * inverse_both;
    const real squares = (near - far) * (near + far), logarithm = quick_log(inner * far) * inverse_r;
    const real ratio2 = (sphere * sphere) * (inverse_r * inverse_r);
    const real engulfed = choose(core < sphere - r, inverse_core - near, 0);
    const real integral = hx_fma(hx_fma(ratio2, (real)0.125, (real)-0.125), r * squares,
                                 hx_fma((real)0.25, logarithm, hx_fma((real)0.5, near - far, engulfed)));
    const real fall = hx_fma(hx_fma(ratio2, (real)0.125, (real)0.125), squares, logarithm * ((real)0.25 * inverse_r));
    return hx_pair_make(integral, fall * inverse_r);
}

struct gbsa_model {
    static constexpr int PARAMETERS = 4, CARRIED = 1, QUADS = GBSA_QUADS, PARTS = GBSA_PARTS;
    static constexpr bool SCREENING_EXCLUDES = false, ENERGY_EXCLUDES = false, READS_POSITIONS = false;
    static constexpr bool TAKES_NONBONDED = GBSA_TAKES_NONBONDED;
    using inputs = gb_atom_inputs<CARRIED>;

    enum { CHARGE, RADIUS, CORE_RADIUS, SPHERE_RADIUS }; /* an atom's parameters */

    /* Its terms in the first pass and the third. Far rounds load two quads of them, and near rounds another two. */
    enum {
        DU_DSCREENING,
        SERIES,
        CORE = SERIES + 4,
        INVERSE_CORE,
        SPHERE,
        SCREENING_TERMS,
        CHAIN_TERMS = SCREENING_TERMS
    };
    enum { OWN_CHARGE, BORN, INVERSE_BORN, ENERGY_TERMS };

    template <typename Replica> HX_FN auto &scratch(Replica *self) { return self->gbsa; }

    template <bool for_force> HX_FN void write_spheres(const inputs &atom, real *terms) {
        write_series<for_force>(atom.parameters[SPHERE_RADIUS], terms + SERIES);
        terms[CORE] = atom.parameters[CORE_RADIUS];
        terms[INVERSE_CORE] = hx_div(1, terms[CORE]);
        terms[SPHERE] = atom.parameters[SPHERE_RADIUS];
    }

    HX_FN hx_pair_term screening_by(const real *other, const real *screened, real r2) {
        return screening_at(r2, screened[CORE], screened[INVERSE_CORE], other[SPHERE]);
    }

    HX_FN hx_gbsa_term alone(const inputs &atom, real born) {
        const real charge = atom.parameters[CHARGE];
        return hx_gbsa_self(charge * charge * hx_gb_real(atom.force.prefactor), atom.parameters[RADIUS], born,
                            hx_gb_real(atom.force.surface_energy));
    }

    /* ---- The first pass ---- */

    HX_FN void screening_terms(const inputs &atom, real *terms) { write_spheres<false>(atom, terms); }

    template <bool is_near>
    HX_FN gb_screening screening(gb_pair pair, const real *own, const real *other, const real *) {
        if (is_near)
            return {screening_by(other, own, pair.r2).energy, screening_by(own, other, pair.r2).energy, 1};
        const real inverse_r2 = hx_div(1, pair.r2);
        return {sum_series(other + SERIES, inverse_r2), sum_series(own + SERIES, inverse_r2), inverse_r2 * inverse_r2};
    }

    /* ---- The second pass. It is hx_gbsa_pair with its divisions done for each atom, and so it sums -2 times the Born
     * radius times the energy's derivative by that. ---- */

    HX_FN real energy_terms(const inputs &atom, real *terms) {
        terms[OWN_CHARGE] = atom.parameters[CHARGE];
        terms[BORN] = hx_gbsa_born(atom.screening, atom.parameters[RADIUS]).value;
        terms[INVERSE_BORN] = hx_div(1, terms[BORN]);
        return alone(atom, terms[BORN]).value;
    }

    HX_FN gb_pair_energy<CARRIED> pair_energy(const hx_gb_record &force, gb_pair pair, const real *own,
                                              const real *other, const real *) {
        constexpr double LOG2_E = 1.44269504088896340736;
        const real product = own[BORN] * other[BORN];
        const real qq = own[OWN_CHARGE] * (other[OWN_CHARGE] * hx_gb_real(force.prefactor));
        const real overlap = hx_exp2(pair.r2 * (own[INVERSE_BORN] * (other[INVERSE_BORN] * (real)(-0.25 * LOG2_E))));
        const real inverse_distance = hx_rsqrt(hx_fma(product, overlap, pair.r2));
        const real steepness = (qq * inverse_distance) * (inverse_distance * inverse_distance);
        const real overlapping = steepness * overlap, width = hx_fma((real)0.25, pair.r2, product);
        return {qq * (inverse_distance - hx_gb_real(force.inverse_cutoff)),
                hx_fma((real)-0.25, overlapping, steepness),
                {width},
                {width},
                overlapping};
    }

    /* ---- The third pass ---- */

    HX_FN real3 chain_terms(const inputs &atom, real *terms) {
        const hx_gbsa_term born = hx_gbsa_born(atom.screening, atom.parameters[RADIUS]);
        const real du_dborn =
            hx_fma(atom.du_dvalues[0], hx_div((real)-0.5, born.value), alone(atom, born.value).derivative);
        terms[DU_DSCREENING] = du_dborn * born.derivative;
        write_spheres<true>(atom, terms);
        return {};
    }

    template <bool is_near> HX_FN real chain_force(gb_pair pair, const real *own, const real *other, const real *) {
        if (is_near)
            return hx_fma(own[DU_DSCREENING], screening_by(other, own, pair.r2).force_over_r,
                          other[DU_DSCREENING] * screening_by(own, other, pair.r2).force_over_r);
        const real inverse_r2 = hx_div(1, pair.r2);
        return inverse_r2 * inverse_r2 * inverse_r2 *
               hx_fma(own[DU_DSCREENING], sum_series(other + SERIES, inverse_r2),
                      other[DU_DSCREENING] * sum_series(own + SERIES, inverse_r2));
    }
};

template <typename Stage> HX_FN void with_gbsa_model(const hx_gb_record &, Stage stage) {
    stage(gbsa_model());
}

/* On an H200, these took 1.3% off a step of DHFR, and fewer blocks with more registers added up to 18%. So few
 * registers leave no room for a box, a switch or doubles, and spill on sm_75. */
#if __CUDA_ARCH__ == 900
constexpr gb_blocks GBSA_BLOCKS = MIXED && !PERIODIC && !SWITCHED ? gb_blocks{10, 6, 8} : gb_blocks{};
#else
constexpr gb_blocks GBSA_BLOCKS = {};
#endif

HX_GB_KERNELS(gbsa, with_gbsa_model, GBSA_BLOCKS)
