/* Ewald's screening is a smooth function of r^2, so inside the cutoff a polynomial does it for a few multiply-adds. Its
 * logarithm is smoother still, which pays in single precision, where the card takes a power of two in one instruction.
 * The fit is the cheapest that meets a bound, checked in the precision that will run. */
#include "engine/cuda/forces/pme/screening.h"

#include "base/text.h"
#include "physics/pair.h"

enum { NODES = 128, MOST_TERMS = 32, MOST_EXPONENT_TERMS = 9, CHECKS = 400 };

typedef struct {
    hx_screen_function *exact;
    const void *argument;
    bool for_energy;
    double cutoff;
    bool single;
    double allowed; /* the error in the force or the energy of two unit charges, without Coulomb's constant */
} screen;

/* In x = r^2 * scale + shift. */
typedef struct {
    int terms;
    bool is_exponent; /* of 2 */
    double scale, shift;
    double coefficients[MOST_TERMS];
} polynomial;

static double exact(const screen *wanted, double r2) {
    return wanted->exact(wanted->argument, r2);
}

static double evaluate(const polynomial *fit, bool single, double r2) {
    const double x = fma(r2, fit->scale, fit->shift);
    double sum = 0;
    for (int k = fit->terms - 1; k >= 0; k--)
        sum = single ? fmaf((float)sum, (float)x, (float)fit->coefficients[k]) : fma(sum, x, fit->coefficients[k]);
    return fit->is_exponent ? exp2(sum) : sum;
}

static bool is_close_enough(const screen *wanted, const polynomial *fit) {
    for (int i = 1; i <= CHECKS; i++) {
        const double r = wanted->cutoff * i / CHECKS;
        const double error = evaluate(fit, wanted->single, r * r) - exact(wanted, r * r);
        if (!(fabs(error) * (wanted->for_energy ? 1 : r) <= wanted->allowed))
            return false;
    }
    return true;
}

typedef struct {
    double basis[MOST_TERMS]; /* Chebyshev polynomials */
    double target;
    double sensitivity; /* turns an error in the target into one in the force or the energy */
    double emphasis;
} node;

/* Weighted least squares, by elimination on the normal equations, which the basis keeps well conditioned. */
static void fit_series(const node *nodes, int terms, double *series) {
    double rows[MOST_TERMS][MOST_TERMS + 1] = {{0}};
    for (const node *at = nodes; at < nodes + NODES; at++)
        for (int i = 0; i < terms; i++)
            for (int j = 0; j <= terms; j++)
                rows[i][j] += at->emphasis * at->sensitivity * at->sensitivity * at->basis[i] *
                              (j < terms ? at->basis[j] : at->target);
    for (int pivot = 0; pivot < terms; pivot++)
        for (int i = 0; i < terms; i++)
            for (int j = terms; j >= pivot && i != pivot; j--)
                rows[i][j] -= rows[i][pivot] / rows[pivot][pivot] * rows[pivot][j];
    for (int i = 0; i < terms; i++)
        series[i] = rows[i][terms] / rows[i][i];
}

/* An exponent has few terms to spend, so Lawson's reweighting evens out its errors. */
static void find_series(const screen *wanted, int terms, bool is_exponent, double *series) {
    node nodes[NODES];
    for (int k = 0; k < NODES; k++) {
        const double angle = HX_PI * (k + 0.5) / NODES, r = wanted->cutoff * cos(angle / 2),
                     value = exact(wanted, r * r);
        nodes[k] = (node){
            .target = is_exponent ? log2(value) : value, .sensitivity = is_exponent ? value * r : 1, .emphasis = 1};
        for (int n = 0; n < terms; n++)
            nodes[k].basis[n] = cos(n * angle);
    }
    fit_series(nodes, terms, series);
    for (int pass = 0; pass < 20 && is_exponent; pass++) {
        for (node *at = nodes; at < nodes + NODES; at++) {
            double error = at->target;
            for (int n = 0; n < terms; n++)
                error -= series[n] * at->basis[n];
            at->emphasis *= fabs(error) * at->sensitivity / wanted->allowed;
        }
        fit_series(nodes, terms, series);
    }
}

/* In powers of r^2 itself or, centred, of a variable from -1 to 1. The first saves an instruction; the second rounds
 * better. */
static polynomial expand_series(const screen *wanted, const double *series, int terms, bool centred) {
    const double stretch = 2 / (wanted->cutoff * wanted->cutoff);
    polynomial fit = {.terms = terms, .scale = centred ? stretch : 1, .shift = centred ? -1 : 0};
    const long double derivative = centred ? 1 : stretch, intercept = centred ? 0 : -1;
    long double sums[MOST_TERMS] = {0}, previous[MOST_TERMS + 1] = {0}, current[MOST_TERMS + 1] = {1};
    for (int n = 0; n < terms; n++) {
        for (int k = n + 1; k >= 0; k--) {
            const long double here = current[k];
            if (k <= n)
                sums[k] += series[n] * here;
            current[k] =
                (n == 0 ? 1 : 2) * (intercept * here + (k > 0 ? derivative * current[k - 1] : 0)) - previous[k];
            previous[k] = here;
        }
    }
    for (int k = 0; k < terms; k++)
        fit.coefficients[k] = (double)sums[k];
    return fit;
}

static bool find_fit(const screen *wanted, bool is_exponent, polynomial *fit) {
    for (int terms = 2; terms <= (is_exponent ? MOST_EXPONENT_TERMS : MOST_TERMS); terms++) {
        double series[MOST_TERMS];
        find_series(wanted, terms, is_exponent, series);
        for (int centred = 0; centred < 2; centred++) {
            *fit = expand_series(wanted, series, terms, centred);
            fit->is_exponent = is_exponent;
            if (is_close_enough(wanted, fit))
                return true;
        }
    }
    return false;
}

static void print_polynomial(const polynomial *fit, FILE *out) {
    if (fit->shift == 0)
        fprintf(out, "    const real x = r2;\n");
    else
        fprintf(out, "    const real x = hx_fma(r2, (real)%s, -1);\n", hx_number_to_text(fit->scale).text);
    fprintf(out, "    real sum = (real)%s;\n", hx_number_to_text(fit->coefficients[fit->terms - 1]).text);
    for (int k = fit->terms - 2; k >= 0; k--)
        fprintf(out, "    sum = hx_fma(sum, x, (real)%s);\n", hx_number_to_text(fit->coefficients[k]).text);
    fprintf(out, "    return %s;\n", fit->is_exponent ? "exp2f(sum)" : "sum");
}

/* Mixed precision allows a fiftieth of the force that the cutoff itself drops, between bounds that are relative to the
 * bare force there: at the usual tolerance of 5e-4 that adds about 2e-5 to the forces' relative error. Forces do not
 * grow as the cutoff shrinks, so below the usual one the error may not grow either. */
static double allowed_error(const hx_nonbonded_force *force, bool single, bool for_energy) {
    const double cutoff = force->cutoff;
    if (!single)
        return 1e-12 / (for_energy ? cutoff : cutoff * cutoff);
    if (for_energy)
        return 6e-7 / cutoff;
    const double dropped =
        hx_ewald_direct(1, cutoff * cutoff, 1 / cutoff, force->ewald_alpha).force_over_r * pow(cutoff, 3);
    const double usual_cutoff = 0.9, reach = fmax(cutoff, usual_cutoff);
    return fmax(3e-6 / (cutoff * cutoff), fmin(dropped / 50, 5e-5) / (reach * reach));
}

static double ewald_energy(const void *alpha, double r2) {
    return hx_ewald_excluded(-1, r2, *(const double *)alpha).energy;
}

static double ewald_force_over_r(const void *alpha, double r2) {
    return hx_ewald_excluded(-1, r2, *(const double *)alpha).force_over_r;
}

static void print_ewald(const hx_nonbonded_force *force, bool single, bool for_energy, FILE *out) {
    const screen wanted = {.exact = for_energy ? ewald_energy : ewald_force_over_r,
                           .argument = &force->ewald_alpha,
                           .for_energy = for_energy,
                           .cutoff = force->cutoff,
                           .single = single,
                           .allowed = allowed_error(force, single, for_energy)};
    polynomial fit;
    if ((single && !for_energy && find_fit(&wanted, true, &fit)) || find_fit(&wanted, false, &fit))
        print_polynomial(&fit, out);
    else
        fprintf(out, "    return hx_ewald_excluded(-1, r2, EWALD_ALPHA).%s;\n", for_energy ? "energy" : "force_over_r");
}

static void print_reaction_field(const hx_nonbonded_force *force, bool for_energy, FILE *out) {
    const double curvature = hx_reaction_field_curvature(force->cutoff, force->reaction_field_dielectric);
    const double shift = hx_reaction_field_shift(force->cutoff, force->reaction_field_dielectric);
    const polynomial energy = {.terms = 2, .coefficients = {shift, -curvature}};
    const polynomial derivative = {.terms = 1, .coefficients = {2 * curvature}};
    print_polynomial(for_energy ? &energy : &derivative, out);
}

void hx_screening_print(const hx_nonbonded_force *force, hx_precision precision, FILE *out) {
    for (int for_energy = 0; for_energy < 2; for_energy++) {
        fprintf(out, "HX_FN real %s_screen(real r2) {\n", for_energy ? "energy" : "force");
        if (!force || force->method == HX_NO_CUTOFF)
            fprintf(out, "    return 0;\n");
        else if (force->method == HX_PME)
            print_ewald(force, precision == HX_PRECISION_MIXED, for_energy, out);
        else
            print_reaction_field(force, for_energy, out);
        fprintf(out, "}\n");
    }
}

void hx_screening_print_fit(const char *name, hx_screen_function *exact_screen, const void *argument, bool for_energy,
                            double allowed, FILE *out) {
    const screen wanted = {.exact = exact_screen,
                           .argument = argument,
                           .for_energy = for_energy,
                           .cutoff = 1,
                           .single = true,
                           .allowed = allowed};
    polynomial fit;
    fprintf(out, "HX_FN real %s(real r2) {\n", name);
    if (find_fit(&wanted, !for_energy, &fit))
        print_polynomial(&fit, out);
    else
        fprintf(out, "#error no polynomial fits\n");
    fprintf(out, "}\n");
}
