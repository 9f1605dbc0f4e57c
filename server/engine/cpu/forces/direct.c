#include "engine/cpu/forces/direct.h"

#include "engine/cpu/vector_isa.h"
#include "physics/dispersion.h"

/* erfc does not vectorise, so erf(alpha r) / r is a polynomial in r^2 wherever one of this degree is exact to
 * FIT_TOLERANCE, which holds down to an Ewald tolerance of about 1e-6. */
enum { FIT_TERMS = 21 };
static const double FIT_TOLERANCE = 1e-11;

typedef enum { COULOMB_NONE, COULOMB_REACTION_FIELD, COULOMB_FITTED_EWALD, COULOMB_EWALD } coulomb_form;
typedef enum { LJ_NONE, LJ_PLAIN, LJ_SWITCHED, LJ_BESIDE_MESH } lj_form;

struct hx_direct {
    coulomb_form coulomb;
    lj_form lj;
    double curvature, shift; /* of the reaction field; both 0 for plain Coulomb */
    double alpha;
    double fit_scale; /* the polynomial's variable is fit_scale * r^2 - 1 */
    double fit[FIT_TERMS];
    double switch_start, switch_inverse_width;
    double dispersion_alpha, inverse_cutoff2, mesh_at_cutoff; /* of LJPME; the last is for a c6 of 1 */
};

hx_direct_atom hx_direct_atom_make(hx_charge_lj particle) {
    return (hx_direct_atom){particle.charge * sqrt(HX_COULOMB), particle.sigma / 2, 2 * sqrt(particle.epsilon)};
}

/* Interpolates at Chebyshev's nodes, and expands the result in powers. False if the fit is too coarse. */
static bool fit_ewald(hx_direct *direct, double cutoff) {
    direct->fit_scale = 2 / (cutoff * cutoff);
    double older[FIT_TERMS] = {0, 1}, powers[FIT_TERMS] = {1}; /* of T(n - 1) and T(n); T(-1) is T(1) */
    double coefficient = 0;
    for (int n = 0; n < FIT_TERMS; n++) {
        coefficient = 0;
        for (int node = 0; node < FIT_TERMS; node++) {
            const double angle = HX_PI * (node + 0.5) / FIT_TERMS;
            const double value = hx_ewald_excluded(-1, (cos(angle) + 1) / direct->fit_scale, direct->alpha).energy;
            coefficient += (n ? 2.0 : 1.0) / FIT_TERMS * value * cos(n * angle);
        }
        for (int k = FIT_TERMS - 1; k >= 0; k--) {
            direct->fit[k] += coefficient * powers[k];
            const double next = (k ? 2 * powers[k - 1] : 0) - older[k];
            older[k] = powers[k];
            powers[k] = next;
        }
    }
    return fabs(coefficient) < FIT_TOLERANCE * direct->alpha;
}

hx_direct *hx_direct_create(hx_build *build, const hx_nonbonded_force *force) {
    hx_direct *direct = HX_KEEP(build, 1, hx_direct);
    direct->coulomb = COULOMB_REACTION_FIELD;
    direct->lj = LJ_PLAIN;
    if (force->method == HX_NO_CUTOFF)
        return direct;
    if (force->method == HX_PME) {
        direct->alpha = force->ewald_alpha;
        direct->coulomb = fit_ewald(direct, force->cutoff) ? COULOMB_FITTED_EWALD : COULOMB_EWALD;
    } else {
        direct->curvature = hx_reaction_field_curvature(force->cutoff, force->reaction_field_dielectric);
        direct->shift = hx_reaction_field_shift(force->cutoff, force->reaction_field_dielectric);
    }
    if (force->switch_distance >= 0) {
        direct->lj = LJ_SWITCHED;
        direct->switch_start = force->switch_distance;
        direct->switch_inverse_width = 1 / (force->cutoff - force->switch_distance);
    }
    if (force->dispersion_mesh.alpha > 0) {
        direct->lj = LJ_BESIDE_MESH;
        direct->dispersion_alpha = force->dispersion_mesh.alpha;
        direct->inverse_cutoff2 = 1 / (force->cutoff * force->cutoff);
        direct->mesh_at_cutoff =
            hx_dispersion_direct(1, force->cutoff * force->cutoff, direct->dispersion_alpha).energy;
    }
    return direct;
}

/* What LJPME adds to a pair's Lennard-Jones. The two together are shifted to end at zero. */
HX_INLINE hx_pair_term beside_mesh(const hx_direct *direct, double half_sigma, double other_half_sigma, double depth,
                                   double r2) {
    const double product = 4 * half_sigma * other_half_sigma, c6 = depth * product * product * product;
    hx_pair_term term = hx_dispersion_direct(c6, r2, direct->dispersion_alpha);
    term.energy -= c6 * direct->mesh_at_cutoff +
                   hx_lennard_jones(half_sigma + other_half_sigma, depth, direct->inverse_cutoff2).energy;
    return term;
}

HX_INLINE hx_pair_term fitted_ewald(const hx_direct *direct, double qq, double r2, double inverse_r) {
    const double u = direct->fit_scale * r2 - 1;
    double value = direct->fit[FIT_TERMS - 1], derivative = 0;
#pragma GCC unroll 32
    for (int k = FIT_TERMS - 2; k >= 0; k--) {
        derivative = derivative * u + value;
        value = value * u + direct->fit[k];
    }
    return hx_pair_make(qq * (inverse_r - value),
                        qq * (inverse_r * inverse_r * inverse_r + 2 * direct->fit_scale * derivative));
}

HX_INLINE hx_pair_term coulomb_term(const hx_direct *direct, coulomb_form form, double qq, double r2,
                                    double inverse_r) {
    if (form == COULOMB_FITTED_EWALD)
        return fitted_ewald(direct, qq, r2, inverse_r);
    if (form == COULOMB_EWALD)
        return hx_ewald_direct(qq, r2, inverse_r, direct->alpha);
    return hx_reaction_field(qq, r2, inverse_r, direct->curvature, direct->shift);
}

/* A tile's partners: their parameters, and the sums of the forces that they exert. */
typedef struct {
    _Alignas(64) double charges[HX_TILE_PARTNERS];
    double half_sigmas[HX_TILE_PARTNERS];
    double root_four_epsilons[HX_TILE_PARTNERS];
    double x[HX_TILE_PARTNERS], y[HX_TILE_PARTNERS], z[HX_TILE_PARTNERS];
} partner_data;

typedef struct {
    const hx_direct *direct;
    const hx_direct_atom *atoms;
    double cutoff2;
    real3 *forces;
    double energy;
} direct_sum;

/* Atom k against all partners. Terms are chosen, never multiplied by zero: at r = 0 they are infinite. */
HX_INLINE void add_row(direct_sum *sum, const hx_tile *tile, int k, partner_data *restrict data, coulomb_form coulomb,
                       lj_form lj) {
    const hx_direct direct = *sum->direct;
    const hx_direct_atom atom = sum->atoms[tile->atoms[k]];
    const double x = tile->points[k].x, y = tile->points[k].y, z = tile->points[k].z, cutoff2 = sum->cutoff2;
    const int64_t bit = (int64_t)1 << k;
    const int count = tile->partner_count & ~7;
    double energy = 0, force_x = 0, force_y = 0, force_z = 0;
#pragma omp simd reduction(+ : energy, force_x, force_y, force_z)
    for (int j = 0; j < count; j++) {
        const double dx = x - tile->x[j], dy = y - tile->y[j], dz = z - tile->z[j];
        const double r2 = dx * dx + dy * dy + dz * dz, inverse_r = hx_rsqrt(r2);
        const bool counts = (r2 < cutoff2) & ((tile->barred[j] & bit) == 0);
        double pair_energy = 0, force_over_r = 0;
        if (coulomb != COULOMB_NONE) {
            const double qq = atom.charge * data->charges[j];
            const hx_pair_term term = coulomb_term(&direct, coulomb, qq, r2, inverse_r);
            const bool acts = counts & (qq != 0);
            pair_energy = acts ? term.energy : 0;
            force_over_r = acts ? term.force_over_r : 0;
        }
        if (lj != LJ_NONE) {
            const double depth = atom.root_four_epsilon * data->root_four_epsilons[j];
            hx_pair_term term = hx_lennard_jones(atom.half_sigma + data->half_sigmas[j], depth, inverse_r * inverse_r);
            if (lj == LJ_SWITCHED)
                term = hx_switched(term, r2 * inverse_r, inverse_r, direct.switch_start, direct.switch_inverse_width);
            if (lj == LJ_BESIDE_MESH)
                term = hx_pair_add(term, beside_mesh(&direct, atom.half_sigma, data->half_sigmas[j], depth, r2));
            const bool acts = counts & (depth != 0);
            pair_energy += acts ? term.energy : 0;
            force_over_r += acts ? term.force_over_r : 0;
        }
        energy += pair_energy;
        force_x += force_over_r * dx;
        force_y += force_over_r * dy;
        force_z += force_over_r * dz;
        data->x[j] += force_over_r * dx;
        data->y[j] += force_over_r * dy;
        data->z[j] += force_over_r * dz;
    }
    sum->energy += energy;
    if (sum->forces)
        sum->forces[tile->atoms[k]] = hx_add(sum->forces[tile->atoms[k]], hx_real3(force_x, force_y, force_z));
}

/* These two wrappers give the compiler each form of interaction as a constant, so that each has its own loop. */
HX_INLINE void add_row_as(direct_sum *sum, const hx_tile *tile, int k, partner_data *data, coulomb_form coulomb) {
    if (sum->atoms[tile->atoms[k]].root_four_epsilon == 0)
        add_row(sum, tile, k, data, coulomb, LJ_NONE);
    else if (sum->direct->lj == LJ_PLAIN)
        add_row(sum, tile, k, data, coulomb, LJ_PLAIN);
    else if (sum->direct->lj == LJ_SWITCHED)
        add_row(sum, tile, k, data, coulomb, LJ_SWITCHED);
    else
        add_row(sum, tile, k, data, coulomb, LJ_BESIDE_MESH);
}

HX_INLINE void add_any_row(direct_sum *sum, const hx_tile *tile, int k, partner_data *data) {
    if (sum->atoms[tile->atoms[k]].charge == 0)
        add_row_as(sum, tile, k, data, COULOMB_NONE);
    else if (sum->direct->coulomb == COULOMB_FITTED_EWALD)
        add_row_as(sum, tile, k, data, COULOMB_FITTED_EWALD);
    else if (sum->direct->coulomb == COULOMB_EWALD)
        add_row_as(sum, tile, k, data, COULOMB_EWALD);
    else
        add_row_as(sum, tile, k, data, COULOMB_REACTION_FIELD);
}

HX_INLINE void add_rows(direct_sum *sum, const hx_tile *tile) {
    partner_data data;
    for (int j = 0; j < tile->partner_count; j++) {
        const hx_direct_atom *atom = &sum->atoms[tile->partners[j]];
        data.charges[j] = atom->charge;
        data.half_sigmas[j] = atom->half_sigma;
        data.root_four_epsilons[j] = atom->root_four_epsilon;
        data.x[j] = data.y[j] = data.z[j] = 0;
    }
    for (int k = 0; k < tile->atom_count; k++)
        add_any_row(sum, tile, k, &data);
    for (int j = 0; sum->forces && j < tile->partner_count; j++) {
        real3 *force = &sum->forces[tile->partners[j]];
        *force = hx_sub(*force, hx_real3(data.x[j], data.y[j], data.z[j]));
    }
}

HX_VECTORISED(add_tile, (void *sum, const hx_tile *tile), (sum, tile), add_rows(sum, tile))

double hx_direct_add(const hx_direct *direct, hx_search *search, int pairs, const hx_direct_atom *atoms,
                     real3 *forces) {
    direct_sum sum = {direct, atoms, hx_search_cutoff2(search), forces, 0};
    hx_search_tiles(search, pairs, add_tile, &sum);
    return sum.energy;
}
