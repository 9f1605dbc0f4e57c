#include "engine/cuda/forces/pme/prolate_split.h"

#include "base/text.h"
#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/forces/pme/prolate.h"
#include "engine/cuda/forces/pme/screening.h"
#include "physics/spline.h"

/* Found by a search against exact Ewald sums in water, with a Coulomb cutoff of 0.6 nm. Their rms errors in the force
 * are 0.5 and 0.11 kJ/mol/nm; OpenMM's PME with a cutoff of 0.9 nm and these tolerances has 0.7 and 0.15. */
static const hx_prolate_split splits[] = {
    {.tolerance = 5e-4,
     .bandwidth = 10.2,
     .window_bandwidth = 11.3,
     .spacing = 0.27,
     .window_degree = 6,
     .moves_volume = true},
    {.tolerance = 1e-4, .bandwidth = 12.2, .window_bandwidth = 12.5, .spacing = 0.178, .window_degree = 8},
};

const hx_prolate_split *hx_prolate_split_for(const hx_nonbonded_force *force) {
    for (size_t i = 0; i < sizeof splits / sizeof *splits && !force->is_ewald_sum; i++)
        if (force->ewald_tolerance >= splits[i].tolerance)
            return &splits[i];
    return NULL;
}

/* ---- Polynomials ---- */

enum { MOST_DEGREE = 10, SPECTRUM_DEGREE = 9 };

/* Of two unit charges, a few times what single precision resolves. */
static const double ENERGY_FIT_ERROR = 1e-6;

typedef struct {
    hx_prolate psi;
    double bandwidth;
    int point; /* of a charge's stencil */
} curve;

/* Prints the powers of the polynomial that meets f at the extremes of a Chebyshev polynomial on [-1, 1]. Both ends are
 * among those, so the pieces of the window join. */
static void print_interpolant(double (*f)(const curve *, double), const curve *of, int degree, FILE *out) {
    double nodes[MOST_DEGREE + 1], powers[MOST_DEGREE + 1];
    for (int k = 0; k <= degree; k++) {
        nodes[k] = cos(HX_PI * k / degree);
        powers[k] = f(of, nodes[k]);
    }
    for (int order = 1; order <= degree; order++) /* Newton's divided differences */
        for (int k = degree; k >= order; k--)
            powers[k] = (powers[k] - powers[k - 1]) / (nodes[k] - nodes[k - order]);
    for (int order = degree - 1; order >= 0; order--)
        for (int k = order; k < degree; k++)
            powers[k] -= nodes[order] * powers[k + 1];
    for (int k = 0; k <= degree; k++)
        fprintf(out, "%s%s", k == 0 ? "{" : ", ", hx_number_to_text(powers[k]).text);
    fprintf(out, "}");
}

/* ---- The window: psi across the stencil, lowered so that it ends at zero and the energy has no jumps ---- */

static const double HALF_STENCIL = HX_SPLINE_ORDER / 2.0;

static double window_area(const hx_prolate *psi) {
    return 2 * HALF_STENCIL * (hx_prolate_integral(psi, 1) - hx_prolate_value(psi, 1));
}

/* A point's weight, with s from -1 to 1 as the atom crosses a cell of the grid. */
static double window_piece(const curve *of, double s) {
    const double distance = of->point - (HALF_STENCIL - 0.5) - s / 2;
    return (hx_prolate_value(&of->psi, distance / HALF_STENCIL) - hx_prolate_value(&of->psi, 1)) /
           window_area(&of->psi);
}

/* The window's Fourier transform, with s = 2 (frequency / the grid's highest)^2 - 1. */
static double window_spectrum(const curve *of, double s) {
    const double phase = HX_PI * HALF_STENCIL * sqrt((s + 1) / 2), sinc = phase > 0 ? sin(phase) / phase : 1;
    const double of_psi = hx_prolate_integral(&of->psi, 1) * hx_prolate_value(&of->psi, phase / of->bandwidth);
    return 2 * HALF_STENCIL * (of_psi - hx_prolate_value(&of->psi, 1) * sinc) / window_area(&of->psi);
}

/* ---- The split. With Z the integral of psi, the mesh takes Z(r) / (Z(1) r) of 1 / r, in Coulomb cutoffs. ---- */

static double smooth_force_over_r(const void *argument, double r2) {
    const hx_prolate *psi = argument;
    const double r = sqrt(r2);
    return (hx_prolate_integral(psi, r) - r * hx_prolate_value(psi, r)) / (hx_prolate_integral(psi, 1) * r * r2);
}

static double smooth_energy(const void *argument, double r2) {
    const hx_prolate *psi = argument;
    return hx_prolate_integral(psi, sqrt(r2)) / (hx_prolate_integral(psi, 1) * sqrt(r2));
}

/* Half the integral of the direct part over space: pi times the mean of r^2 under psi. Only the first two Legendre
 * polynomials are not orthogonal to r^2. */
static double background(const hx_prolate *psi) {
    return HX_PI * (1.0 / 3 + 2 * psi->series[1] / (15 * psi->series[0]));
}

/* The share of each wave that the mesh keeps, with s = 2 (wave number / bandwidth)^2 - 1. */
static double smooth_spectrum(const curve *of, double s) {
    return hx_prolate_value(&of->psi, sqrt((s + 1) / 2));
}

void hx_prolate_print_for_atoms(const hx_prolate_split *split, FILE *out) {
    const hx_prolate psi = hx_prolate_make(split->bandwidth);
    hx_screening_print_fit("prolate_screen", smooth_force_over_r, &psi, false, split->tolerance / 4, out);
    hx_screening_print_fit("prolate_energy_screen", smooth_energy, &psi, true, ENERGY_FIT_ERROR, out);
    hx_print_number("double", "PROLATE_BACKGROUND", background(&psi), out);

    curve window = {.psi = hx_prolate_make(split->window_bandwidth)};
    fprintf(out, "constexpr int WINDOW_DEGREE = %d;\n", split->window_degree);
    fprintf(out, "struct window_pieces { double powers[%d][WINDOW_DEGREE + 1]; };\n", HX_SPLINE_ORDER / 2 + 1);
    fprintf(out, "constexpr window_pieces PROLATE_WINDOW = {{\n");
    for (window.point = 0; window.point <= HX_SPLINE_ORDER / 2; window.point++) {
        print_interpolant(window_piece, &window, split->window_degree, out);
        fprintf(out, ",\n");
    }
    fprintf(out, "}};\n");
}

void hx_prolate_print_for_mesh(const hx_prolate_split *split, FILE *out) {
    const curve smooth = {.psi = hx_prolate_make(split->bandwidth)};
    const curve window = {.psi = hx_prolate_make(split->window_bandwidth), .bandwidth = split->window_bandwidth};
    fprintf(out, "#define HX_PROLATE\nconstexpr double PROLATE_BANDWIDTH = %s;\n",
            hx_number_to_text(split->bandwidth).text);
    fprintf(out, "constexpr int SPECTRUM_DEGREE = %d;\n", SPECTRUM_DEGREE);
    fprintf(out, "#define PROLATE_SPECTRUM ");
    print_interpolant(smooth_spectrum, &smooth, SPECTRUM_DEGREE, out);
    fprintf(out, "\n#define WINDOW_SPECTRUM ");
    print_interpolant(window_spectrum, &window, SPECTRUM_DEGREE, out);
    fprintf(out, "\n");
}
