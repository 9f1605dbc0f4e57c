/* The reciprocal solve against plain Fourier sums. With the argument "large", also at the sizes of real systems. */
#include "card.h"
#include "mesh_reference.h"

#include "engine/cuda/forces/pme/mesh.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GRIDS = HX_MESH_MAX_GROUP, BOX_REALS = 7, ROW = GRIDS * (GRIDS + 1) / 2 + 1, ENERGY_BEFORE = 1000 };

typedef struct {
    hx_mesh_options options;
    bool single;
    int grids; /* with the same charges again, in turn, up to GRIDS */
    size_t points, number_bytes, grid_bytes;
    hx_mesh *mesh;
    double boxes[GRIDS][BOX_REALS];
    double *charges;
    hx_mesh_batch batch;
    CUdeviceptr potentials;
    double energies[GRIDS][ROW];
} fixture;

/* Rounds to what the device will hold. */
static double representable(const fixture *f, double x) {
    return f->single ? (float)x : x;
}

static int charge_bits(const fixture *f) {
    return f->single ? HX_MESH_CHARGE_BITS_MIXED : HX_MESH_CHARGE_BITS_DOUBLE;
}

/* The spacing is OpenMM's usual one in mixed precision. In double it is coarse, so that the highest frequencies count.
 */
static void choose_boxes(fixture *f) {
    const int32_t *size = f->options.size;
    float narrow[GRIDS][BOX_REALS];
    for (int grid = 0; grid < GRIDS; grid++) {
        const double step = (f->single ? 0.1 : 0.3) * (1 + 0.01 * grid), skew = grid % 3 * 0.2;
        const double box[BOX_REALS] = {size[0], skew * size[0], size[1], -skew * size[0], skew * size[1], size[2], NAN};
        for (int i = 0; i < BOX_REALS; i++)
            narrow[grid][i] = (float)(f->boxes[grid][i] = representable(f, step * box[i]));
    }
    f->batch.box_stride = BOX_REALS * f->number_bytes;
    f->batch.boxes = card_upload(f->single ? (void *)narrow : (void *)f->boxes, GRIDS * f->batch.box_stride);
}

static int open_fixture(void **state) {
    fixture *f = calloc(1, sizeof *f);
    f->options = *(const hx_mesh_options *)*state;
    f->options.alpha = 2.92;
    f->single = f->options.precision == HX_PRECISION_MIXED;
    f->points = (size_t)f->options.size[0] * f->options.size[1] * f->options.size[2];
    f->number_bytes = f->single ? 4 : 8;
    f->grid_bytes = f->points * f->number_bytes;
    f->grids = f->points < 2000 ? GRIDS : 2;
    assert_ok(hx_mesh_open(&f->options, &f->mesh, &card_error));
    f->charges = calloc(f->grids * f->points, sizeof(double));
    srand48(2);
    for (size_t i = 0; i < f->grids * f->points; i++)
        f->charges[i] = ldexp(round(ldexp(drand48() - 0.5, charge_bits(f))), -charge_bits(f));
    f->batch = (hx_mesh_batch){.charges = card_upload(NULL, f->grids * f->grid_bytes),
                               .scratch = card_upload(NULL, f->grids * hx_mesh_scratch_bytes(f->mesh)),
                               .energies = card_upload(NULL, sizeof f->energies),
                               .energy_stride = sizeof f->energies[0],
                               .stream = card_stream};
    f->potentials = card_upload(NULL, f->grids * f->grid_bytes);
    choose_boxes(f);
    *state = f;
    return 0;
}

static int close_fixture(void **state) {
    fixture *f = *state;
    const CUdeviceptr buffers[] = {f->batch.charges, f->batch.scratch, f->batch.energies, f->batch.boxes,
                                   f->potentials};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        assert_cuda(hx_cu.cuMemFree(buffers[i]));
    hx_mesh_close(f->mesh);
    free(f->charges);
    free(f);
    return 0;
}

/* Uploads `count` grids from `first` on, and resets the energies. */
static void spread(fixture *f, int first, int count) {
    void *fixed = malloc(count * f->grid_bytes);
    for (size_t i = 0; i < count * f->points; i++) {
        const double value = ldexp(f->charges[first * f->points + i], charge_bits(f));
        if (f->single)
            ((int32_t *)fixed)[i] = (int32_t)value;
        else
            ((int64_t *)fixed)[i] = (int64_t)value;
    }
    int64_t energies[GRIDS * ROW];
    for (int i = 0; i < GRIDS * ROW; i++)
        energies[i] = ENERGY_BEFORE;
    assert_cuda(hx_cu.cuMemcpyHtoDAsync(f->batch.charges, fixed, count * f->grid_bytes, card_stream));
    assert_cuda(hx_cu.cuMemcpyHtoDAsync(f->batch.energies, energies, sizeof energies, card_stream));
    free(fixed);
    f->batch.count = count;
}

/* Reads the energies, and checks that the charges were cleared. */
static void collect(fixture *f) {
    int64_t energies[GRIDS * ROW];
    card_download(energies, f->batch.energies, sizeof energies);
    for (int i = 0; i < GRIDS * ROW; i++)
        f->energies[i / ROW][i % ROW] = ldexp((double)(energies[i] - ENERGY_BEFORE), -HX_MESH_ENERGY_BITS);
    const size_t bytes = f->batch.count * f->grid_bytes;
    char *charges = calloc(2, bytes);
    card_download(charges, f->batch.charges, bytes);
    assert_int_equal(memcmp(charges, charges + bytes, bytes), 0);
    free(charges);
}

/* The caller frees the potentials. */
static char *solve(fixture *f, hx_mesh_batch batch) {
    char *potentials = malloc(batch.count * f->grid_bytes);
    assert_cuda(hx_cu.cuMemsetD8Async(f->potentials, 0xff, batch.count * f->grid_bytes, card_stream));
    assert_ok(hx_mesh_solve(f->mesh, &batch, f->potentials, &card_error));
    card_download(potentials, f->potentials, batch.count * f->grid_bytes);
    collect(f);
    return potentials;
}

static double *expected_potential(const fixture *f, int grid, int box) {
    double *potential = malloc(f->points * sizeof *potential);
    reference_potential(&f->options, f->boxes[box], f->charges + grid * f->points, potential);
    return potential;
}

static double energy_in(const fixture *f, int grid, const double *potential) {
    long double sum = 0;
    for (size_t i = 0; i < f->points; i++)
        sum += f->charges[grid * f->points + i] * potential[i] / 2;
    return (double)sum;
}

static void assert_close(const char *what, double error, double scale, double tolerance) {
    if (!(fabs(error) <= tolerance * scale))
        fail_msg("%s is off by %.3g of its size", what, error / scale);
}

/* A few low frequencies hold most of a random grid's energy, so their rounding errors hardly average out. */
static double energy_tolerance(const fixture *f) {
    return f->single ? 5e-7 : 1e-11;
}

static void check_against_reference(fixture *f, int grid, const char *potential) {
    double *expected = expected_potential(f, grid, grid), worst = 0, largest = 0;
    for (size_t i = 0; i < f->points; i++) {
        const double error =
            fabs((f->single ? ((const float *)potential)[i] : ((const double *)potential)[i]) - expected[i]);
        worst = error <= worst || isnan(worst) ? worst : error;
        largest = fmax(largest, fabs(expected[i]));
    }
    assert_close("the potential", worst, largest, f->single ? 1e-6 : 1e-13);
    const double energy = energy_in(f, grid, expected);
    assert_close("the energy", f->energies[grid][0] - energy, energy, energy_tolerance(f));
    assert_true(f->energies[grid][1] == 0);
    free(expected);
}

static void check_solve(fixture *f) {
    spread(f, 0, f->grids);
    char *together = solve(f, f->batch);
    for (int grid = 0; grid < f->grids && grid < 3; grid++)
        check_against_reference(f, grid, together + grid * f->grid_bytes);
    const int last = f->grids - 1;
    const double last_energy = f->energies[last][0];

    /* The last grid has the same bits alone and in another slot, with or without its energy. */
    for (int with_energy = 0; with_energy < 2; with_energy++) {
        spread(f, last, 1);
        hx_mesh_batch batch = f->batch;
        batch.boxes += last * batch.box_stride;
        batch.energies *= with_energy;
        batch.overlap = true;
        char *alone = solve(f, batch);
        assert_int_equal(memcmp(alone, together + last * f->grid_bytes, f->grid_bytes), 0);
        assert_true(f->energies[0][0] == with_energy * last_energy);
        free(alone);
    }
    free(together);
}

static void check_products(fixture *f, int size) {
    const int groups = f->grids / size;
    spread(f, 0, groups * size);
    assert_ok(hx_mesh_products(f->mesh, &f->batch, size, &card_error));
    collect(f);
    const int group = groups - 1, first = group * size;
    for (int b = 0; b < size; b++) {
        double *potential = expected_potential(f, first + b, group);
        for (int a = 0; a <= b; a++)
            assert_close("a product", f->energies[group][b * (b + 1) / 2 + a] - energy_in(f, first + a, potential),
                         energy_in(f, first + b, potential), energy_tolerance(f));
        free(potential);
    }
    assert_true(f->energies[group][size * (size + 1) / 2] == 0);
}

static void matches_plain_sums(void **state) {
    fixture *f = *state;
    check_solve(f);
    check_products(f, 1);
    check_products(f, 2);
    if (f->grids == GRIDS)
        check_products(f, GRIDS);
}

#define MESH(x, y, z, kind)                                                                                            \
    {                                                                                                                  \
#x "x" #y "x" #z " " #kind, matches_plain_sums, open_fixture, close_fixture, &(hx_mesh_options) {              \
            .size = {x, y, z}, .precision = HX_PRECISION_##kind                                                        \
        }                                                                                                              \
    }

#define CUT_MESH(name, ...)                                                                                            \
    {                                                                                                                  \
        name, matches_plain_sums, open_fixture, close_fixture, &(hx_mesh_options) {                                    \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

int main(int count, char **arguments) {
    card_open();
    /* Between them: odd and even on each axis, each kind of butterfly, a plane with more butterflies than threads, long
     * primes on each axis, alone and with a short factor, and primes that only cuFFT takes. */
    const struct CMUnitTest small[] = {
        MESH(27, 27, 20, MIXED), MESH(30, 4, 15, MIXED),  MESH(12, 10, 14, DOUBLE), MESH(7, 22, 9, DOUBLE),
        MESH(6, 72, 70, DOUBLE), MESH(37, 5, 7, MIXED),   MESH(74, 41, 6, DOUBLE),  MESH(4, 6, 111, MIXED),
        MESH(173, 5, 7, MIXED),  MESH(4, 173, 4, DOUBLE),
    };
    const struct CMUnitTest cut[] = {
        CUT_MESH("fewer waves, fused", .size = {12, 15, 14}, .wave_limits = {3, 5, 2},
                 .precision = HX_PRECISION_DOUBLE),
        CUT_MESH("fewer waves, cuFFT", .size = {173, 6, 8}, .wave_limits = {5, 2, 3}, .precision = HX_PRECISION_DOUBLE),
    };
    const struct CMUnitTest large[] = {
        MESH(56, 56, 56, MIXED),  MESH(80, 80, 56, MIXED),  MESH(25, 25, 18, MIXED),
        MESH(64, 45, 49, DOUBLE), MESH(8, 128, 125, MIXED), MESH(256, 31, 12, MIXED),
        MESH(6, 216, 216, MIXED), MESH(59, 59, 59, MIXED),  MESH(167, 83, 94, MIXED),
    };
    const bool wants_large = count > 1 && strcmp(arguments[1], "large") == 0;
    const int failures = cmocka_run_group_tests(small, NULL, NULL) + cmocka_run_group_tests(cut, NULL, NULL) +
                         (wants_large ? cmocka_run_group_tests(large, NULL, NULL) : 0);
    card_close();
    return failures;
}
