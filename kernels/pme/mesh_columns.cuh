/* A block's Fourier transform of many lines at once, in two passes of butterflies with shared memory between them.
 *
 * A line has FIRST * SECOND points. A thread has an `offset`: in the first pass it takes points offset + SECOND j, and
 * in the second it makes outputs offset + FIRST j. Neighbouring threads work on neighbouring lines, so that data laid
 * out as [point][line] is read and written in whole runs. */
#ifndef HX_PME_MESH_COLUMNS_CUH
#define HX_PME_MESH_COLUMNS_CUH

#include "pme/mesh_butterflies.cuh"

template <int FIRST, int SECOND> struct twiddle_table {
    __align__(16) complex at[SECOND][FIRST] = {};
    HX_CONSTANT_FN twiddle_table() {
        for (int offset = 0; offset < SECOND; offset++)
            for (int k = 0; k < FIRST; k++)
                at[offset][k] = root_of_unity(offset * k, FIRST * SECOND);
    }
};

template <int FIRST, int SECOND> __device__ const twiddle_table<FIRST, SECOND> twiddle_factors{};

HX_CONSTANT_FN int divide_up(int a, int b) {
    return (a + b - 1) / b;
}

/* A point's index in two parts, of which `ahead` is a constant, so that most of an address can be one too. */
struct point {
    int offset, ahead;
    __device__ __forceinline__ operator int() const { return offset + ahead; }
    __device__ __forceinline__ int half() const { return ((offset + ahead % 2) >> 1) + ahead / 2; }
    __device__ __forceinline__ bool is_odd() const { return (offset & 1) != ahead % 2; }
};

template <int FIRST, int SECOND, int LINES, int THREADS> struct column_transform {
    /* A block with too few threads takes `width` lines at a time. */
    static constexpr int rounds = divide_up(LINES, THREADS / (FIRST > SECOND ? FIRST : SECOND));
    static constexpr int width = divide_up(LINES, rounds);
    /* Padded so that, in the second pass too, consecutive threads fall in consecutive banks. */
    static constexpr int pitch = SECOND * LINES + ((width - SECOND * LINES) & 15);
    static constexpr int exchange_size = FIRST * pitch;

    const int offset = threadIdx.x / width, first_line = threadIdx.x % width;
    complex twiddles[FIRST];

    /* Fetching the twiddles early hides their latency. */
    __device__ __forceinline__ column_transform() {
        HX_UNROLL
        for (int k = 1; k < FIRST; k++)
            twiddles[k] = twiddle_factors<FIRST, SECOND>.at[min(offset, SECOND - 1)][k];
    }

    template <typename Body> __device__ __forceinline__ void each_line(int offsets, Body body) const {
        if (offset >= offsets)
            return;
        if constexpr (rounds == 1)
            body(first_line);
        else
            for (int line = first_line; line < LINES; line += width)
                body(line);
    }

    __device__ __forceinline__ void first_pass(complex (&v)[FIRST], int line, complex *exchange) const {
        butterfly(v);
        HX_UNROLL
        for (int k = 0; k < FIRST; k++)
            exchange[k * pitch + offset * LINES + line] = k == 0 ? v[k] : v[k] * twiddles[k];
    }

    __device__ __forceinline__ void second_pass(complex (&v)[SECOND], int line, const complex *exchange) const {
        HX_UNROLL
        for (int j = 0; j < SECOND; j++)
            v[j] = exchange[offset * pitch + j * LINES + line];
        butterfly(v);
    }

    /* `load(point, line)` gives the input. */
    template <typename Load> __device__ __forceinline__ void begin(complex *exchange, Load load) const {
        each_line(SECOND, [&](int line) {
            complex v[FIRST];
            HX_UNROLL
            for (int j = 0; j < FIRST; j++)
                v[j] = load(point{offset, SECOND * j}, line);
            first_pass(v, line, exchange);
        });
    }

    /* After a barrier, `store(point, line, value)` takes the output. */
    template <typename Store> __device__ __forceinline__ void end(const complex *exchange, Store store) const {
        each_line(FIRST, [&](int line) {
            complex v[SECOND];
            second_pass(v, line, exchange);
            HX_UNROLL
            for (int j = 0; j < SECOND; j++)
                store(point{offset, FIRST * j}, line, v[j]);
        });
    }
};

#endif
