/* What both ways of solving share: the grids' types, the influence function and the energies.
 *
 * The host defines NX, NY and NZ, and MESH_PITCH, the distance between a spectrum's planes of equal kx. A real grid's
 * spectrum is symmetric, so one axis keeps only its first half: y if MESH_FUSED, else z. That axis runs fastest. */
#ifndef HX_PME_MESH_SPECTRUM_CUH
#define HX_PME_MESH_SPECTRUM_CUH

#include "core/warp.cuh"
#include "physics/dispersion.h"
#include "pme/mesh_butterflies.cuh"
#include "pme/mesh_records.h"

#ifdef HX_SINGLE
typedef int charge;
typedef int2 charge_pair;
constexpr double CHARGE_UNIT = 1.0 / (1LL << HX_MESH_CHARGE_BITS_MIXED);
#else
typedef long long charge;
typedef longlong2 charge_pair;
constexpr double CHARGE_UNIT = 1.0 / (1LL << HX_MESH_CHARGE_BITS_DOUBLE);
#endif

constexpr int HALVED = MESH_FUSED ? NY : NZ, KEPT = HALVED / 2 + 1, COLUMNS = NY * NZ / HALVED * KEPT;
constexpr int GRID_POINTS = NX * NY * NZ;

/* A spectrum's unit, in e. The fused kernels leave out a halving. */
constexpr double SPECTRUM_UNIT = MESH_FUSED ? CHARGE_UNIT / 2 : CHARGE_UNIT;

HX_FN complex *spectrum_of(const hx_mesh_arguments &arguments, int grid) {
    return (complex *)(arguments.scratch + grid * arguments.scratch_stride);
}

HX_FN const real *box_of(const hx_mesh_arguments &arguments, int group) {
    return (const real *)(arguments.boxes + group * arguments.box_stride);
}

#ifdef HX_PROLATE

/* The prolate split (prolate.cuh): the host prints the transforms of its two functions as polynomials. */
constexpr int BOX_REALS = HX_MESH_BOX_REALS;

HX_CONSTANT_FN double window_amplitude(int k, int n) {
    constexpr double POWERS[] = WINDOW_SPECTRUM;
    const double share = 2.0 * (2 * k < n ? k : n - k) / n;
    double sum = 0;
    for (int power = SPECTRUM_DEGREE; power >= 0; power--)
        sum = sum * (2 * share * share - 1) + POWERS[power];
    return sum;
}

HX_FN real spectrum_decay(const hx_mesh_arguments &, const real *box) {
    return (real)(8 * HX_PI * HX_PI / (PROLATE_BANDWIDTH * PROLATE_BANDWIDTH)) * box[6] * box[6];
}

HX_FN real smooth_share(real decay, real m2) {
    constexpr double POWERS[] = PROLATE_SPECTRUM;
    const real s = hx_fma(decay, m2, -1);
    real sum = (real)POWERS[SPECTRUM_DEGREE];
    HX_UNROLL
    for (int power = SPECTRUM_DEGREE - 1; power >= 0; power--)
        sum = hx_fma(sum, s, (real)POWERS[power]);
    return s < 1 ? sum : 0;
}

#else

constexpr int BOX_REALS = 6;

/* The transform of the spline, whose values at whole numbers are (1, 11, 11, 1) / 24. At the highest frequency it
 * vanishes and, as in OpenMM, its neighbour stands in. */
HX_CONSTANT_FN double window_amplitude(int k, int n) {
    const int wave = 2 * k == n ? k - 1 : k;
    return (11 * cos_of_turn(wave, 2 * n) + cos_of_turn(3 * wave, 2 * n)) / 12;
}

HX_FN real spectrum_decay(const hx_mesh_arguments &arguments, const real *) {
    return (real)arguments.decay;
}

/* Of a wave, the share that the mesh takes: exp(-pi^2 m^2 / alpha^2). */
HX_FN real smooth_share(real decay, real m2) {
    return HX_MATH(exp2)(decay * m2);
}

#endif

/* A wave's weight in the energy is WAVE_SCALE times this, over the volume. */
#ifdef HX_DISPERSION
constexpr bool WEIGHS_MEAN = true;
constexpr double WAVE_SCALE = HX_MESH_DISPERSION_UNIT * HX_MESH_DISPERSION_UNIT / (HX_PI * HX_PI * HX_PI);

HX_FN real wave_weight(real decay, real m2) {
    const real spread2 = decay * (real)-0.69314718055994530942; /* (pi / alpha)^2 */
    return spread2 * hx_sqrt(spread2) * hx_dispersion_influence(spread2 * m2);
}
#else
constexpr bool WEIGHS_MEAN = false;
constexpr double WAVE_SCALE = HX_COULOMB / HX_PI;

HX_FN real wave_weight(real decay, real m2) {
    return hx_div(smooth_share(decay, m2), m2);
}
#endif

/* One over the window's squared transform. Waves from number WAVES up get zero, which cuts an Ewald sum. */
template <int N, int WAVES> struct spline_table {
    real at[N] = {};
    HX_CONSTANT_FN spline_table() {
        for (int k = 0; k < N; k++) {
            const double amplitude = window_amplitude(k, N);
            at[k] = k >= WAVES && N - k >= WAVES ? 0 : (real)(1 / (amplitude * amplitude));
        }
    }
};

template <int N, int WAVES> __device__ const spline_table<N, WAVES> spline_factors{};

/* A division proper is a branch, which would keep the loads around it from overlapping. */
HX_FN real reciprocal(real x) {
    const real estimate = hx_div(1, x);
    return hx_fma(estimate, hx_fma(-x, estimate, 1), estimate);
}

/* k smooth_share / (pi V m^2 moduli) along one column of the spectrum, times the spectrum's unit. */
struct influence_function {
    real3 per_kx; /* the first reciprocal box vector */
    real per_by, per_cz, cy, decay, scale;
    int ky, kz;

    __device__ __forceinline__ influence_function(const hx_mesh_arguments &arguments, const real *box, int column) {
        const real per_ax = reciprocal(box[0]), bx = box[1], cx = box[3];
        per_by = reciprocal(box[2]);
        cy = box[4];
        per_cz = reciprocal(box[5]);
        per_kx = hx_scale(hx_real3(1, -bx * per_by, hx_fma(bx * per_by, cy, -cx) * per_cz), per_ax);
        decay = spectrum_decay(arguments, box);
        ky = MESH_FUSED ? (unsigned)column % KEPT : (unsigned)column / KEPT;
        kz = MESH_FUSED ? (unsigned)column / KEPT : (unsigned)column % KEPT;
        scale = spline_factors<NY, Y_WAVES>.at[ky] * spline_factors<NZ, Z_WAVES>.at[kz] *
                (real)(WAVE_SCALE * SPECTRUM_UNIT) * per_ax * per_by * per_cz;
    }

    /* `highest` is the sign given to the frequency n / 2. */
    static __device__ __forceinline__ real frequency(int k, int n, int highest) {
        return (real)(2 * k < n + (highest > 0) ? k : k - n);
    }

    __device__ __forceinline__ real screened(int kx, int highest) const {
        const real fx = frequency(kx, NX, highest), my = frequency(ky, NY, highest) * per_by;
        const real mz = hx_fma(-cy, my, frequency(kz, NZ, highest)) * per_cz;
        const real m2 = hx_norm2(hx_real3(fx * per_kx.x, hx_fma(fx, per_kx.y, my), hx_fma(fx, per_kx.z, mz)));
        return wave_weight(decay, m2);
    }

    /* At kx = first, first + step, and so on. */
    template <int N> __device__ __forceinline__ void evaluate(real (&weights)[N], int first, int step) const {
        real factors[N];
        HX_UNROLL
        for (int j = 0; j < N; j++) {
            factors[j] = scale * spline_factors<NX, X_WAVES>.at[first + step * j];
            weights[j] = screened(first + step * j, -1);
        }
        /* In a skewed box the sign of the highest frequency matters, and only the mean keeps the potential real. */
        if (GRID_POINTS % 2 == 0 && (per_kx.y != 0 || per_kx.z != 0 || cy != 0)) {
            HX_UNROLL
            for (int j = 0; j < N; j++)
                weights[j] = (weights[j] + screened(first + step * j, 1)) / 2;
        }
        HX_UNROLL
        for (int j = 0; j < N; j++)
            weights[j] = !WEIGHS_MEAN && j == 0 && (first | ky | kz) == 0 ? 0 : weights[j] * factors[j];
    }

    __device__ __forceinline__ real at(int kx) const {
        real weight[1];
        evaluate(weight, kx, 0);
        return weight[0];
    }
};

/* How many columns of the whole spectrum this one stands for. */
HX_FN real copies_of(int column) {
    const int k = (unsigned)column % KEPT;
    return k == 0 || 2 * k == HALVED ? 1 : 2;
}

/* sum + Re(a conj b) */
HX_FN real add_product(real sum, complex a, complex b) {
    return hx_fma(a.x, b.x, hx_fma(a.y, b.y, sum));
}

/* Whole warps call this with their sums of influence times product. */
HX_FN void add_energy(const hx_mesh_arguments &arguments, int row, int entry, real sum) {
    const double total = hx_warp_sum((double)sum) * (SPECTRUM_UNIT / 2 * (1LL << HX_MESH_ENERGY_BITS));
    if (hx_lane() == 0)
        hx_atomic_add64((int64_t *)(arguments.energies + row * arguments.energy_stride) + entry, __double2ll_rn(total));
}

/* Calls `body(kx)` for this thread's share of a column: blocks are (columns, grids or groups, runs of kx). */
template <typename Body> HX_FN void each_point(Body body) {
    const int first = blockIdx.z * HX_MESH_THREAD_POINTS, end = min(first + HX_MESH_THREAD_POINTS, NX);
#pragma unroll 1
    for (int kx = first; kx < end; kx++)
        body(kx);
}

extern "C" __global__ void __launch_bounds__(HX_MESH_POINT_THREADS) mesh_products(const hx_mesh_arguments arguments) {
    constexpr int MOST = HX_MESH_MAX_GROUP;
    const int group = blockIdx.y, size = arguments.group_size, column = blockIdx.x * blockDim.x + threadIdx.x;
    real sums[MOST][MOST] = {};
    if (column < COLUMNS) {
        const influence_function influence(arguments, box_of(arguments, group), column);
        each_point([&](int kx) {
            const real weight = influence.at(kx) * copies_of(column);
            complex values[MOST];
            HX_UNROLL
            for (int b = 0; b < MOST; b++)
                values[b] = b < size ? spectrum_of(arguments, group * size + b)[kx * MESH_PITCH + column] : complex{};
            HX_UNROLL
            for (int b = 0; b < MOST; b++) {
                if (b == size)
                    break;
                const complex weighted = {weight * values[b].x, weight * values[b].y};
                HX_UNROLL
                for (int a = 0; a < MOST; a++)
                    if (a <= b)
                        sums[b][a] = add_product(sums[b][a], values[a], weighted);
            }
        });
    }
    HX_UNROLL
    for (int b = 0; b < MOST; b++) {
        HX_UNROLL
        for (int a = 0; a < MOST; a++)
            if (a <= b && b < size)
                add_energy(arguments, group, b * (b + 1) / 2 + a, sums[b][a]);
    }
}

#endif
