#include "mesh_reference.h"

#include "physics/spline.h"

#include <complex.h>
#include <stdlib.h>

static void transform(const int32_t size[3], double complex *grid, double sign) {
    const int points = size[0] * size[1] * size[2];
    for (int axis = 2, stride = 1; axis >= 0; stride *= size[axis--]) {
        const int n = size[axis];
        double complex roots[n], line[n];
        for (int k = 0; k < n; k++)
            roots[k] = cexp(sign * 2 * M_PI * I * k / n);
        for (int i = 0; i < points / n; i++) {
            double complex *start = grid + i / stride * stride * n + i % stride;
            for (int j = 0; j < n; j++)
                line[j] = start[j * stride];
            for (int k = 0; k < n; k++) {
                double complex sum = 0;
                for (int j = 0; j < n; j++)
                    sum += line[j] * roots[j * k % n];
                start[k * stride] = sum;
            }
        }
    }
}

static double modulus(int k, int n) {
    double weights[HX_SPLINE_ORDER];
    hx_spline_weights(0, weights);
    double complex sum = 0;
    for (int j = 0; j < HX_SPLINE_ORDER; j++)
        sum += weights[j] * cexp(2 * M_PI * I * j * k / n);
    const double square = creal(sum * conj(sum));
    return square < 1e-7 ? (modulus(k - 1, n) + modulus(k + 1, n)) / 2 : square;
}

void reference_potential(const hx_mesh_options *options, const double box[6], const double *charges,
                         double *potential) {
    const int32_t *size = options->size, *limits = options->wave_limits;
    const double alpha = options->alpha;
    const int points = size[0] * size[1] * size[2];
    const real3 a = {box[0], 0, 0}, b = {box[1], box[2], 0}, c = {box[3], box[4], box[5]};
    const real3 faces[3] = {hx_cross(b, c), hx_cross(c, a), hx_cross(a, b)};
    const double volume = hx_dot(a, faces[0]);
    double complex *grid = calloc(points, sizeof *grid);
    for (int i = 0; i < points; i++)
        grid[i] = charges[i];
    transform(size, grid, -1);
    grid[0] = 0;
    for (int i = 1; i < points; i++) {
        real3 m = {0, 0, 0};
        double moduli = 1;
        for (int axis = 2, rest = i; axis >= 0; rest /= size[axis--]) {
            const int n = size[axis], k = rest % n, wave = k < (n + 1) / 2 ? k : k - n;
            m = hx_add_scaled(m, faces[axis], wave / volume);
            moduli *= modulus(k, n);
            if (limits[axis] && abs(wave) >= limits[axis])
                grid[i] = 0;
        }
        const double m2 = hx_norm2(m);
        grid[i] *= HX_COULOMB * exp(-M_PI * M_PI * m2 / (alpha * alpha)) / (M_PI * volume * m2 * moduli);
    }
    transform(size, grid, 1);
    for (int i = 0; i < points; i++)
        potential[i] = creal(grid[i]);
    free(grid);
}
