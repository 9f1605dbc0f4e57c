/* The reciprocal solve in three passes over memory: planes of equal x forward; x forward, the influence function and x
 * back; planes back. The way back is a forward transform too, of the conjugate.
 *
 * Along y, each pair of neighbouring z columns goes as one complex line. Its transform P gives the even column's as
 * (P[k] + conj P[-k]) / 2 and the odd one's as (P[k] - conj P[-k]) / 2i.
 *
 * The host splits each size in two (NX = X_FIRST * X_SECOND) and chooses the blocks' shapes. */
#include "pme/mesh_long_columns.cuh"
#include "pme/mesh_spectrum.cuh"

constexpr int PAIRS = (NZ + 1) / 2;
constexpr int ROW_PITCH = PAIRS | 1; /* odd, since rows are also read across */

typedef transform_for<Y_FIRST, Y_SECOND, PAIRS, PLANE_THREADS>::type y_transform;
typedef transform_for<Z_FIRST, Z_SECOND, KEPT, PLANE_THREADS>::type z_transform;
typedef transform_for<X_FIRST, X_SECOND, TILE_COLUMNS, TILE_THREADS>::type x_transform;

/* A plane's shared memory is the transforms' exchange, then its rows. */
constexpr int ROWS_AT =
    y_transform::exchange_size > z_transform::exchange_size ? y_transform::exchange_size : z_transform::exchange_size;
static_assert((ROWS_AT + 2 * KEPT * ROW_PITCH) * sizeof(complex) <= PLANE_SHARED_BYTES);
static_assert(TILE_THREADS % TILE_COLUMNS == 0, "a thread keeps to one column");

/* Blocks are (x, grid). */
HX_FN size_t plane_start(void) {
    return (size_t)(blockIdx.y * NX + blockIdx.x) * (NY * NZ);
}

HX_FN complex read_pair(const charge *plane, int y, int pair) {
    const charge *at = plane + y * NZ + 2 * pair;
    if constexpr (NZ % 2 == 0) {
        const charge_pair both = *(const charge_pair *)at;
        return {(real)both.x, (real)both.y};
    } else {
        return {(real)at[0], pair < NZ / 2 ? (real)at[1] : 0};
    }
}

HX_FN void write_pair(real *plane, int y, int pair, complex value) {
    real *at = plane + y * NZ + 2 * pair;
    if constexpr (NZ % 2 == 0) {
        *(complex *)at = value;
    } else {
        at[0] = value.x;
        if (pair < NZ / 2)
            at[1] = value.y;
    }
}

HX_FN void clear_plane(charge *plane) {
    constexpr int BYTES = NY * NZ * sizeof(charge), WORD = BYTES % 16 == 0 ? 16 : sizeof(charge);
    HX_UNROLL
    for (int round = 0; round < divide_up(BYTES / WORD, PLANE_THREADS); round++) {
        const int i = round * PLANE_THREADS + threadIdx.x;
        if (i < BYTES / WORD && WORD == 16)
            ((int4 *)plane)[i] = {};
        else if (i < BYTES / WORD)
            plane[i] = 0;
    }
}

extern "C" __global__ void __launch_bounds__(PLANE_THREADS, 1) mesh_planes_forward(const hx_mesh_arguments arguments) {
    HX_DYNAMIC_SHARED(complex, exchange);
    complex *rows = exchange + ROWS_AT; /* [ky][pair] */
    charge *charges = (charge *)arguments.charges + plane_start();
    complex *spectrum = spectrum_of(arguments, blockIdx.y) + blockIdx.x * MESH_PITCH;
    const y_transform along_y{};
    const z_transform along_z{};
    hx_follow_previous_kernel();

    along_y.begin(exchange, [&](int y, int pair) { return read_pair(charges, y, pair); });
    __syncthreads();
    clear_plane(charges);
    along_y.end(exchange, [&](int ky, int pair, complex value) { rows[ky * ROW_PITCH + pair] = value; });
    __syncthreads();
    along_z.begin(exchange, [&](point z, int ky) {
        const complex own = rows[ky * ROW_PITCH + z.half()], mirror = rows[(ky ? NY - ky : 0) * ROW_PITCH + z.half()];
        return z.is_odd() ? complex{own.y + mirror.y, mirror.x - own.x} : complex{own.x + mirror.x, own.y - mirror.y};
    });
    __syncthreads();
    along_z.end(exchange, [&](int kz, int ky, complex value) { spectrum[kz * KEPT + ky] = value; });
}

extern "C" __global__ void __launch_bounds__(PLANE_THREADS, 1) mesh_planes_back(const hx_mesh_arguments arguments) {
    HX_DYNAMIC_SHARED(complex, exchange);
    complex *evens = exchange + ROWS_AT, *odds = evens + KEPT * ROW_PITCH; /* [ky][pair] */
    const complex *spectrum = spectrum_of(arguments, blockIdx.y) + blockIdx.x * MESH_PITCH;
    real *potentials = (real *)arguments.potentials + plane_start();
    const z_transform along_z{};
    const y_transform along_y{};
    hx_follow_previous_kernel();

    along_z.begin(exchange, [&](int kz, int ky) { return spectrum[kz * KEPT + ky]; });
    __syncthreads();
    along_z.end(exchange, [&](point z, int ky, complex value) {
        evens[(z.is_odd() ? KEPT * ROW_PITCH : 0) + ky * ROW_PITCH + z.half()] = value;
    });
    __syncthreads();
    along_y.begin(exchange, [&](int ky, int pair) {
        const int at = min(ky, NY - ky) * ROW_PITCH + pair;
        const complex even = evens[at], odd = NZ % 2 == 0 || pair < NZ / 2 ? odds[at] : complex{};
        const real sign = ky < KEPT ? 1 : -1;
        return complex{hx_fma(-sign, odd.y, even.x), hx_fma(sign, even.y, odd.x)};
    });
    __syncthreads();
    along_y.end(exchange, [&](int y, int pair, complex value) { write_pair(potentials, y, pair, value); });
}

/* Blocks are (tile of columns, grid). Threads past the last column repeat it, and keep their results to themselves. */
struct tile_column {
    const int wanted = blockIdx.x * TILE_COLUMNS + threadIdx.x % TILE_COLUMNS;
    const bool exists = COLUMNS % TILE_COLUMNS == 0 || wanted < COLUMNS;
    const int index = exists ? wanted : COLUMNS - 1;
    complex *const values;

    __device__ __forceinline__ explicit tile_column(const hx_mesh_arguments &arguments)
        : values(spectrum_of(arguments, blockIdx.y) + index) {}

    __device__ __forceinline__ complex operator()(int x, int) const { return values[x * MESH_PITCH]; }

    __device__ __forceinline__ void operator()(int x, int, complex value) const {
        if (exists)
            values[x * MESH_PITCH] = value;
    }
};

/* One read of the box for the block: with one for each warp, they queued at L2 and the kernel took 60% longer on an
 * H100. */
HX_FN influence_function influence_in_tile(const hx_mesh_arguments &arguments, const tile_column &column) {
    __shared__ real box[BOX_REALS];
    if (threadIdx.x < BOX_REALS)
        box[threadIdx.x] = __ldcg(box_of(arguments, blockIdx.y) + threadIdx.x);
    __syncthreads();
    return influence_function(arguments, box, column.index);
}

/* Weighs a wave, adds its energy, and gives its conjugate for the way back. */
HX_FN complex weigh_wave(complex wave, real weight, real &energy) {
    const complex weighted = {weight * wave.x, weight * wave.y};
    energy = add_product(energy, weighted, wave);
    return {weighted.x, -weighted.y};
}

/* The forward transform's last butterfly leaves a thread with just the points that the first one back needs. These two
 * functions return the thread's share of the energy. */
template <bool wants_potential, int FIRST, int SECOND>
HX_FN real convolve_column(const column_transform<FIRST, SECOND, TILE_COLUMNS, TILE_THREADS> &forward,
                           const hx_mesh_arguments &arguments, const tile_column &column, complex *exchange) {
    typedef column_transform<SECOND, FIRST, TILE_COLUMNS, TILE_THREADS> back_transform;
    static_assert((x_transform::exchange_size + back_transform::exchange_size) * sizeof(complex) <= TILE_SHARED_BYTES);
    static_assert(back_transform::rounds == 1);
    complex *exchange_back = exchange + x_transform::exchange_size;
    const back_transform back;
    real weights[SECOND];
    influence_in_tile(arguments, column).evaluate(weights, min(forward.offset, FIRST - 1), FIRST);
    hx_follow_previous_kernel();

    forward.begin(exchange, column);
    __syncthreads();
    real energy = 0;
    forward.each_line(FIRST, [&](int line) {
        complex v[SECOND];
        forward.second_pass(v, line, exchange);
        HX_UNROLL
        for (int j = 0; j < SECOND; j++)
            v[j] = weigh_wave(v[j], weights[j], energy);
        if (wants_potential)
            back.first_pass(v, line, exchange_back);
    });
    if (wants_potential) {
        __syncthreads();
        back.end(exchange_back, column);
    }
    return energy;
}

/* A long transform's waves pass through shared memory. */
template <bool wants_potential, int LONG, int SHORT>
HX_FN real convolve_column(const long_column_transform<LONG, SHORT, TILE_COLUMNS, TILE_THREADS> &transform,
                           const hx_mesh_arguments &arguments, const tile_column &column, complex *exchange) {
    static_assert(2 * LONG * SHORT * TILE_COLUMNS * sizeof(complex) <= TILE_SHARED_BYTES);
    complex *waves = exchange + x_transform::exchange_size;
    const influence_function influence = influence_in_tile(arguments, column);
    hx_follow_previous_kernel();

    transform.begin(exchange, column);
    __syncthreads();
    real energy = 0;
    transform.end(exchange, [&](int kx, int line, complex wave) {
        waves[kx * TILE_COLUMNS + line] = weigh_wave(wave, influence.at(kx), energy);
    });
    if (wants_potential) {
        __syncthreads();
        transform.begin(exchange, [&](int kx, int line) { return waves[kx * TILE_COLUMNS + line]; });
        __syncthreads();
        transform.end(exchange, column);
    }
    return energy;
}

template <bool wants_potential> HX_FN void convolve(const hx_mesh_arguments &arguments) {
    HX_DYNAMIC_SHARED(complex, exchange);
    const tile_column column(arguments);
    const real energy = convolve_column<wants_potential>(x_transform(), arguments, column, exchange);
    if (arguments.energies)
        add_energy(arguments, blockIdx.y, 0, column.exists ? energy * copies_of(column.index) : 0);
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS, 1) mesh_convolve(const hx_mesh_arguments arguments) {
    convolve<true>(arguments);
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS) mesh_energies(const hx_mesh_arguments arguments) {
    convolve<false>(arguments);
}

/* Completes the spectrum, for mesh_products. */
extern "C" __global__ void __launch_bounds__(TILE_THREADS) mesh_columns_forward(const hx_mesh_arguments arguments) {
    HX_DYNAMIC_SHARED(complex, exchange);
    const tile_column column(arguments);
    const x_transform forward{};
    forward.begin(exchange, column);
    __syncthreads();
    forward.end(exchange, column);
}
