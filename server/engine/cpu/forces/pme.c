#include "engine/cpu/forces/pme.h"

#include "engine/cpu/forces/fft.h"
#include "physics/dispersion.h"
#include "physics/spline.h"

#include <string.h>

enum { ORDER = HX_SPLINE_ORDER, OVERHANG = ORDER - 1 };

/* Real data has a symmetric spectrum, so only the first half of the frequencies in x is kept. */
struct hx_cpu_mesh {
    int nx, ny, nz, half_nx;
    const hx_nonbonded_force *force;
    bool is_dispersion;
    hx_pbc pbc;
    double *values;    /* [nx][ny][nz + OVERHANG]: a row repeats its first points, so that a stencil is contiguous */
    double *re, *im;   /* [half_nx][ny][nz] */
    double *influence; /* [half_nx][ny][nz], for `pbc` */
    double *moduli[3]; /* the squared spectrum of the spline along each axis */
    hx_fft ffts[3];
};

static double *spline_moduli(hx_build *build, const hx_fft *fft) {
    const int size = fft->length;
    double weights[ORDER], *moduli = HX_KEEP(build, size, double);
    hx_spline_weights(0, weights);
    for (int m = 0; m < size; m++) {
        double re = 0, im = 0;
        for (int k = 0; k < ORDER; k++) {
            re += weights[k] * fft->cosines[m * k % size];
            im += weights[k] * fft->sines[m * k % size];
        }
        moduli[m] = re * re + im * im;
    }
    /* A spline of odd order has nothing at the highest frequency; as in OpenMM, its neighbours stand in. */
    for (int m = 1; m < size; m++)
        if (moduli[m] < 1e-7)
            moduli[m] = (moduli[m - 1] + moduli[(m + 1) % size]) / 2;
    return moduli;
}

static hx_cpu_mesh *create_mesh(hx_build *build, const hx_nonbonded_force *force, const int sizes[3]) {
    hx_cpu_mesh *mesh = HX_KEEP(build, 1, hx_cpu_mesh);
    *mesh = (hx_cpu_mesh){.nx = sizes[0], .ny = sizes[1], .nz = sizes[2], .half_nx = sizes[0] / 2 + 1, .force = force};
    const size_t spectrum = (size_t)mesh->half_nx * mesh->ny * mesh->nz;
    mesh->values = HX_KEEP(build, (size_t)mesh->nx * mesh->ny * (mesh->nz + OVERHANG), double);
    mesh->re = HX_KEEP(build, spectrum, double);
    mesh->im = HX_KEEP(build, spectrum, double);
    mesh->influence = HX_KEEP(build, spectrum, double);
    for (int axis = 0; axis < 3; axis++) {
        mesh->ffts[axis] = hx_fft_create(build, sizes[axis]);
        mesh->moduli[axis] = spline_moduli(build, &mesh->ffts[axis]);
    }
    return mesh;
}

hx_cpu_mesh *hx_cpu_mesh_create(hx_build *build, const hx_nonbonded_force *force) {
    return create_mesh(build, force, force->grid);
}

hx_cpu_mesh *hx_cpu_dispersion_mesh_create(hx_build *build, const hx_nonbonded_force *force) {
    hx_cpu_mesh *mesh = create_mesh(build, force, force->dispersion_mesh.grid);
    mesh->is_dispersion = true;
    return mesh;
}

/* The Cartesian gradient of a function whose gradient in fractional coordinates is g. */
static real3 from_reciprocal(const hx_pbc *pbc, real3 g) {
    const double x = g.x * pbc->inverse.x;
    const double y = (g.y - x * pbc->bx) * pbc->inverse.y;
    return hx_real3(x, y, (g.z - x * pbc->cx - y * pbc->cy) * pbc->inverse.z);
}

static int frequency(int index, int size) {
    return index < (size + 1) / 2 ? index : index - size;
}

static bool is_cut(const int limits[3], real3 wave) {
    return limits[0] && (fabs(wave.x) >= limits[0] || fabs(wave.y) >= limits[1] || fabs(wave.z) >= limits[2]);
}

static double falloff(const hx_cpu_mesh *mesh, real3 wave) {
    if (is_cut(mesh->force->wave_limits, wave))
        return 0;
    const double alpha = mesh->is_dispersion ? mesh->force->dispersion_mesh.alpha : mesh->force->ewald_alpha;
    const double m2 = hx_norm2(from_reciprocal(&mesh->pbc, wave));
    if (mesh->is_dispersion)
        return hx_dispersion_influence(HX_PI * HX_PI / (alpha * alpha) * m2);
    return m2 > 0 ? exp(-HX_PI * HX_PI / (alpha * alpha) * m2) / m2 : 0;
}

/* The highest frequency of an even size is its own mirror image, and in a skewed box its two signs differ in length. A
 * transform of all waves, as OpenMM's Reference platform makes, takes the mean of the two. */
static double mean_falloff(const hx_cpu_mesh *mesh, int x, int y, int z) {
    const real3 wave = hx_real3(frequency(x, mesh->nx), frequency(y, mesh->ny), frequency(z, mesh->nz));
    if (2 * x != mesh->nx && 2 * y != mesh->ny && 2 * z != mesh->nz)
        return falloff(mesh, wave);
    const real3 mirror =
        hx_real3(frequency((mesh->nx - x) % mesh->nx, mesh->nx), frequency((mesh->ny - y) % mesh->ny, mesh->ny),
                 frequency((mesh->nz - z) % mesh->nz, mesh->nz));
    return (falloff(mesh, wave) + falloff(mesh, mirror)) / 2;
}

static void compute_influence(hx_cpu_mesh *mesh) {
    const hx_pbc *pbc = &mesh->pbc;
    const double scale = mesh->is_dispersion
                             ? pow(mesh->force->dispersion_mesh.alpha, 3) / (pbc->ax * pbc->by * pbc->cz)
                             : HX_COULOMB / (HX_PI * pbc->ax * pbc->by * pbc->cz);

    double *influence = mesh->influence;
    for (int x = 0; x < mesh->half_nx; x++) {
        const double copies = x == 0 || 2 * x == mesh->nx ? 1 : 2;
        for (int y = 0; y < mesh->ny; y++) {
            for (int z = 0; z < mesh->nz; z++) {
                const double moduli = mesh->moduli[0][x] * mesh->moduli[1][y] * mesh->moduli[2][z];
                *influence++ = copies * scale * mean_falloff(mesh, x, y, z) / moduli;
            }
        }
    }
}

void hx_cpu_mesh_begin(hx_cpu_mesh *mesh, const hx_pbc *pbc) {
    const hx_pbc *old = &mesh->pbc;
    if (old->ax != pbc->ax || old->bx != pbc->bx || old->by != pbc->by || old->cx != pbc->cx || old->cy != pbc->cy ||
        old->cz != pbc->cz) {
        mesh->pbc = *pbc;
        compute_influence(mesh);
    }
    memset(mesh->values, 0, (size_t)mesh->nx * mesh->ny * (mesh->nz + OVERHANG) * sizeof(double));
}

/* The points that an atom touches. */
typedef struct {
    size_t planes[ORDER], rows[ORDER]; /* their sum is the offset of a run along z */
    real3 remainders;
} stencil;

static int split(double fraction, int size, double *remainder) {
    const double scaled = hx_max(fraction - floor(fraction), 0) * size;
    const int whole = (int)scaled;
    *remainder = scaled - whole;
    return whole < size ? whole : 0;
}

static stencil find_stencil(const hx_cpu_mesh *mesh, real3 position) {
    const real3 fractions = hx_pbc_fractional(&mesh->pbc, position);
    const size_t row_length = (size_t)mesh->nz + OVERHANG;
    stencil found;
    const int x = split(fractions.x, mesh->nx, &found.remainders.x);
    const int y = split(fractions.y, mesh->ny, &found.remainders.y);
    const int z = split(fractions.z, mesh->nz, &found.remainders.z);
    for (int k = 0; k < ORDER; k++) {
        found.planes[k] = (x + k < mesh->nx ? x + k : x + k - mesh->nx) * row_length * mesh->ny + z;
        found.rows[k] = (y + k < mesh->ny ? y + k : y + k - mesh->ny) * row_length;
    }
    return found;
}

void hx_cpu_mesh_spread(hx_cpu_mesh *mesh, real3 position, double charge) {
    const stencil at = find_stencil(mesh, position);
    double wx[ORDER], wy[ORDER], wz[ORDER];
    hx_spline_weights(at.remainders.x, wx);
    hx_spline_weights(at.remainders.y, wy);
    hx_spline_weights(at.remainders.z, wz);
    for (int i = 0; i < ORDER; i++) {
        for (int j = 0; j < ORDER; j++) {
            double *run = mesh->values + at.planes[i] + at.rows[j];
            const double share = charge * wx[i] * wy[j];
            for (int k = 0; k < ORDER; k++)
                run[k] += share * wz[k];
        }
    }
}

static double weigh(const double values[ORDER], const double weights[ORDER]) {
    double sum = 0;
    for (int k = 0; k < ORDER; k++)
        sum += values[k] * weights[k];
    return sum;
}

double hx_cpu_mesh_potential(const hx_cpu_mesh *mesh, real3 position, real3 *gradient) {
    const stencil at = find_stencil(mesh, position);
    double wx[ORDER], wy[ORDER], wz[ORDER], sx[ORDER], sy[ORDER], sz[ORDER];
    hx_spline_weights(at.remainders.x, wx);
    hx_spline_weights(at.remainders.y, wy);
    hx_spline_weights(at.remainders.z, wz);
    hx_spline_derivatives(at.remainders.x, sx);
    hx_spline_derivatives(at.remainders.y, sy);
    hx_spline_derivatives(at.remainders.z, sz);
    double plain[ORDER] = {0}, along_x[ORDER] = {0}, along_y[ORDER] = {0};
    for (int i = 0; i < ORDER; i++) {
        for (int j = 0; j < ORDER; j++) {
            const double *run = mesh->values + at.planes[i] + at.rows[j];
            for (int k = 0; k < ORDER; k++) {
                plain[k] += wx[i] * wy[j] * run[k];
                along_x[k] += sx[i] * wy[j] * run[k];
                along_y[k] += wx[i] * sy[j] * run[k];
            }
        }
    }
    *gradient = from_reciprocal(&mesh->pbc, hx_real3(mesh->nx * weigh(along_x, wz), mesh->ny * weigh(along_y, wz),
                                                     mesh->nz * weigh(plain, sz)));
    return weigh(plain, wz);
}

/* Up to HX_FFT_LINES lines of an array: point k of line n is at starts[n] + k * step. The last line fills any gap. */
typedef struct {
    size_t starts[HX_FFT_LINES];
    size_t step;
    int count;
} line_set;

/* Lines are numbered as if in a table `width` wide, whose rows start `pitch` apart. */
static line_set select_lines(size_t first, size_t total, size_t width, size_t pitch, size_t step) {
    line_set lines = {.step = step, .count = total - first < HX_FFT_LINES ? (int)(total - first) : HX_FFT_LINES};
    size_t row = first / width, column = first % width;
    for (int n = 0; n < HX_FFT_LINES; n++) {
        lines.starts[n] = row * pitch + column;
        if (n + 1 < lines.count && ++column == width) {
            column = 0;
            row++;
        }
    }
    return lines;
}

/* Points from `length` on are zero, as are imaginary parts if `im` is NULL. */
static void load_lines(hx_fft *fft, const line_set *lines, int length, const double *re, const double *im) {
    memset(fft->points + length, 0, (size_t)(fft->length - length) * sizeof *fft->points);
    for (int k = 0; k < length; k++) {
        for (int n = 0; n < HX_FFT_LINES; n++) {
            fft->points[k].re[n] = re[lines->starts[n] + k * lines->step];
            fft->points[k].im[n] = im ? im[lines->starts[n] + k * lines->step] : 0;
        }
    }
}

static void store_lines(const hx_fft *fft, const line_set *lines, int length, double *re, double *im) {
    for (int k = 0; k < length; k++) {
        for (int n = 0; n < lines->count; n++) {
            re[lines->starts[n] + k * lines->step] = fft->points[k].re[n];
            if (im)
                im[lines->starts[n] + k * lines->step] = fft->points[k].im[n];
        }
    }
}

/* Transforms forward from `values`, or back into them. */
static void transform_x(hx_cpu_mesh *mesh, int sign) {
    const size_t total = (size_t)mesh->ny * mesh->nz, row_length = (size_t)mesh->nz + OVERHANG;
    hx_fft *fft = &mesh->ffts[0];
    for (size_t first = 0; first < total; first += HX_FFT_LINES) {
        const line_set in_space = select_lines(first, total, mesh->nz, row_length, mesh->ny * row_length);
        const line_set in_spectrum = select_lines(first, total, total, 0, total);
        if (sign < 0) {
            load_lines(fft, &in_space, mesh->nx, mesh->values, NULL);
            hx_fft_run(fft, sign);
            store_lines(fft, &in_spectrum, mesh->half_nx, mesh->re, mesh->im);
        } else {
            load_lines(fft, &in_spectrum, mesh->half_nx, mesh->re, mesh->im);
            hx_fft_run(fft, sign);
            store_lines(fft, &in_space, mesh->nx, mesh->values, NULL);
        }
    }
}

static void transform_y(hx_cpu_mesh *mesh, int sign) {
    const size_t total = (size_t)mesh->half_nx * mesh->nz;
    for (size_t first = 0; first < total; first += HX_FFT_LINES) {
        const line_set lines = select_lines(first, total, mesh->nz, (size_t)mesh->ny * mesh->nz, mesh->nz);
        load_lines(&mesh->ffts[1], &lines, mesh->ny, mesh->re, mesh->im);
        hx_fft_run(&mesh->ffts[1], sign);
        store_lines(&mesh->ffts[1], &lines, mesh->ny, mesh->re, mesh->im);
    }
}

/* Transforms along z, multiplies by the influence function, and transforms back. Returns the energy. */
static double convolve_z(hx_cpu_mesh *mesh) {
    const size_t total = (size_t)mesh->half_nx * mesh->ny;
    hx_fft *fft = &mesh->ffts[2];
    double energy = 0;
    for (size_t first = 0; first < total; first += HX_FFT_LINES) {
        const line_set lines = select_lines(first, total, 1, mesh->nz, 1);
        load_lines(fft, &lines, mesh->nz, mesh->re, mesh->im);
        hx_fft_run(fft, -1);
        for (int k = 0; k < mesh->nz; k++) {
            hx_fft_point *point = &fft->points[k];
            for (int n = 0; n < lines.count; n++) {
                const double influence = mesh->influence[lines.starts[n] + k];
                energy += influence * (point->re[n] * point->re[n] + point->im[n] * point->im[n]);
                point->re[n] *= influence;
                point->im[n] *= influence;
            }
        }
        hx_fft_run(fft, 1);
        store_lines(fft, &lines, mesh->nz, mesh->re, mesh->im);
    }
    return energy / 2;
}

double hx_cpu_mesh_solve(hx_cpu_mesh *mesh) {
    const size_t row_length = (size_t)mesh->nz + OVERHANG;
    double *const end = mesh->values + (size_t)mesh->nx * mesh->ny * row_length;
    for (double *row = mesh->values; row < end; row += row_length)
        for (int k = 0; k < OVERHANG; k++)
            row[k] += row[mesh->nz + k];
    transform_x(mesh, -1);
    transform_y(mesh, -1);
    const double energy = convolve_z(mesh);
    transform_y(mesh, 1);
    transform_x(mesh, 1);
    for (double *row = mesh->values; row < end; row += row_length)
        memcpy(row + mesh->nz, row, OVERHANG * sizeof *row);
    return energy;
}
