#include "engine/cuda/forces/pme/prolate.h"

#include <math.h>

enum { TERMS = HX_PROLATE_TERMS, DEGREES = 2 * TERMS, INVERSE_ITERATIONS = 40 };

static void legendre(double x, double values[DEGREES]) {
    values[0] = 1;
    values[1] = x;
    for (int n = 1; n + 1 < DEGREES; n++)
        values[n + 1] = ((2 * n + 1) * x * values[n] - n * values[n - 1]) / (n + 1);
}

/* Solves a symmetric tridiagonal system in place. */
static void solve(const double *diagonal, const double *beside, double *vector) {
    double pivots[TERMS] = {diagonal[0]};
    for (int k = 1; k < TERMS; k++) {
        const double factor = beside[k - 1] / pivots[k - 1];
        pivots[k] = diagonal[k] - factor * beside[k - 1];
        vector[k] -= factor * vector[k - 1];
    }
    for (int k = TERMS - 1; k >= 0; k--)
        vector[k] = (vector[k] - (k + 1 < TERMS ? beside[k] * vector[k + 1] : 0)) / pivots[k];
}

/* psi is the lowest eigenfunction of c^2 x^2 - d/dx (1 - x^2) d/dx, which is tridiagonal in the even normalised
 * Legendre polynomials. */
hx_prolate hx_prolate_make(double bandwidth) {
    const double c2 = bandwidth * bandwidth;
    double diagonal[TERMS], beside[TERMS];
    hx_prolate psi = {{1}};
    for (int k = 0; k < TERMS; k++) {
        const double n = 2 * k;
        diagonal[k] = n * (n + 1) + c2 * (2 * n * (n + 1) - 1) / ((2 * n + 3) * (2 * n - 1));
        beside[k] = c2 * (n + 1) * (n + 2) / ((2 * n + 3) * sqrt((2 * n + 1) * (2 * n + 5)));
    }
    for (int iteration = 0; iteration < INVERSE_ITERATIONS; iteration++)
        solve(diagonal, beside, psi.series);
    for (int k = 0; k < TERMS; k++)
        psi.series[k] *= sqrt(2 * k + 0.5);
    const double peak = hx_prolate_value(&psi, 0);
    for (int k = 0; k < TERMS; k++)
        psi.series[k] /= peak;
    return psi;
}

double hx_prolate_value(const hx_prolate *psi, double x) {
    double values[DEGREES], sum = 0;
    legendre(x, values);
    for (int n = 0; n < DEGREES; n += 2)
        sum += psi->series[n / 2] * values[n];
    return sum;
}

double hx_prolate_integral(const hx_prolate *psi, double x) {
    double values[DEGREES], sum = psi->series[0] * x;
    legendre(x, values);
    for (int n = 2; n < DEGREES; n += 2)
        sum += psi->series[n / 2] * (values[n + 1] - values[n - 1]) / (2 * n + 1);
    return sum;
}
