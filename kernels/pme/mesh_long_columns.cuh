/* Like column_transform (mesh_columns.cuh), for lines of LONG * SHORT points, where LONG is odd and too long for a
 * thread's registers. Only a System that sets its own grid has such lines.
 *
 * In the first pass a thread takes a butterfly of SHORT points. The second is a plain sum over the LONG points in
 * shared memory, in which a thread makes four outputs k and their four mirrors LONG - k. Neighbouring threads work on
 * neighbouring lines, and so read the same roots. */
#ifndef HX_PME_MESH_LONG_COLUMNS_CUH
#define HX_PME_MESH_LONG_COLUMNS_CUH

#include "pme/mesh_columns.cuh"
#include "pme/mesh_records.h"

struct __align__(16) couples_roots {
    complex at[HX_MESH_LONG_COUPLES];
};

/* For each thread's outputs, and each point from 1 to N / 2. */
template <int N> struct long_root_table {
    static constexpr int GROUPS = divide_up(N / 2 + 1, HX_MESH_LONG_COUPLES);
    couples_roots of[GROUPS][N / 2] = {};
    HX_CONSTANT_FN long_root_table() {
        const roots_of_unity<N> roots;
        for (int k = 0; k < GROUPS * HX_MESH_LONG_COUPLES; k++)
            for (int n = 1; n <= N / 2; n++)
                of[k / HX_MESH_LONG_COUPLES][n - 1].at[k % HX_MESH_LONG_COUPLES] = roots.at[n * k % N];
    }
};

template <int N> __device__ const long_root_table<N> long_roots{};

template <int LONG, int SHORT, int LINES, int THREADS> struct long_column_transform {
    static constexpr int exchange_size = SHORT * LONG * LINES, GROUPS = long_root_table<LONG>::GROUPS;

    template <typename Load> __device__ __forceinline__ void begin(complex *exchange, Load load) const {
#pragma unroll 4
        for (int item = threadIdx.x; item < LONG * LINES; item += THREADS) {
            const int offset = item / LINES;
            complex v[SHORT];
            HX_UNROLL
            for (int j = 0; j < SHORT; j++)
                v[j] = load(point{offset, LONG * j}, item % LINES);
            butterfly(v);
            HX_UNROLL
            for (int k = 0; k < SHORT; k++)
                exchange[k * LONG * LINES + item] = k == 0 ? v[k] : v[k] * twiddle_factors<SHORT, LONG>.at[offset][k];
        }
    }

    /* The sums are those of odd_prime_butterfly. */
    template <typename Store> __device__ __forceinline__ void end(const complex *exchange, Store store) const {
        for (int item = threadIdx.x; item < SHORT * GROUPS * LINES; item += THREADS) {
            const int line = item % LINES, group = item / LINES % GROUPS, row = item / (LINES * GROUPS);
            const complex *const v = exchange + row * LONG * LINES + line;
            complex evens[HX_MESH_LONG_COUPLES], odds[HX_MESH_LONG_COUPLES] = {};
            HX_UNROLL
            for (int c = 0; c < HX_MESH_LONG_COUPLES; c++)
                evens[c] = v[0];
#pragma unroll 4
            for (int n = 1; n <= LONG / 2; n++) {
                const couples_roots roots = long_roots<LONG>.of[group][n - 1];
                const complex own = v[n * LINES], mirror = v[(LONG - n) * LINES];
                const complex sum = own + mirror, difference = own - mirror;
                HX_UNROLL
                for (int c = 0; c < HX_MESH_LONG_COUPLES; c++) {
                    const complex root = roots.at[c];
                    evens[c] = {hx_fma(root.x, sum.x, evens[c].x), hx_fma(root.x, sum.y, evens[c].y)};
                    odds[c] = {hx_fma(-root.y, difference.y, odds[c].x), hx_fma(root.y, difference.x, odds[c].y)};
                }
            }
            HX_UNROLL
            for (int c = 0; c < HX_MESH_LONG_COUPLES; c++) {
                const int k = group * HX_MESH_LONG_COUPLES + c;
                if (k <= LONG / 2)
                    store(point{row + SHORT * k, 0}, line, evens[c] + odds[c]);
                if (k > 0 && k <= LONG / 2)
                    store(point{row + SHORT * (LONG - k), 0}, line, evens[c] - odds[c]);
            }
        }
    }
};

/* The transform for lines of FIRST * SECOND points, of which FIRST is the larger factor. */
template <int FIRST, int SECOND, int LINES, int THREADS, bool is_long = (FIRST > HX_MESH_MAX_RADIX)>
struct transform_for {
    typedef column_transform<FIRST, SECOND, LINES, THREADS> type;
};

template <int FIRST, int SECOND, int LINES, int THREADS> struct transform_for<FIRST, SECOND, LINES, THREADS, true> {
    typedef long_column_transform<FIRST, SECOND, LINES, THREADS> type;
};

#endif
