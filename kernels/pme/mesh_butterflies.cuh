/* Fourier transforms of up to 32 points in one thread's registers: X[k] = sum(x[n] exp(-2 pi i n k / N)). Once the
 * loops are unrolled, every index and factor is a constant. */
#ifndef HX_PME_MESH_BUTTERFLIES_CUH
#define HX_PME_MESH_BUTTERFLIES_CUH

#include "physics/real.h"

#define HX_CONSTANT_FN constexpr __host__ __device__

#ifdef HX_SINGLE
typedef float2 complex;
#else
typedef double2 complex;
#endif

HX_FN complex operator+(complex a, complex b) {
    return {a.x + b.x, a.y + b.y};
}

HX_FN complex operator-(complex a, complex b) {
    return {a.x - b.x, a.y - b.y};
}

HX_FN complex operator*(complex a, complex b) {
    return {hx_fma(a.x, b.x, -(a.y * b.y)), hx_fma(a.x, b.y, a.y * b.x)};
}

/* ---- Roots of unity, at compile time ---- */

/* cos(2 pi k / n). Symmetry brings the angle within an eighth of a turn, where the series is exact to rounding. */
HX_CONSTANT_FN double cos_of_turn(int k, int n) {
    k %= n;
    if (2 * k > n)
        return cos_of_turn(n - k, n);
    if (4 * k > n)
        return -cos_of_turn(n - 2 * k, 2 * n);
    const int is_sine = 8 * k > n;
    const double angle = is_sine ? HX_PI * (n - 4 * k) / (2 * n) : 2 * HX_PI * k / n;
    double series = 1;
    for (int power = 20 + is_sine; power > 1; power -= 2)
        series = 1 - series * angle * angle / (power * (power - 1));
    return is_sine ? angle * series : series;
}

HX_CONSTANT_FN complex root_of_unity(int k, int n) {
    return {(real)cos_of_turn(k, n), (real)cos_of_turn(4 * k + n, 4 * n)};
}

template <int N> struct roots_of_unity {
    complex at[N] = {};
    double sine[N] = {};
    HX_CONSTANT_FN roots_of_unity() {
        for (int k = 0; k < N; k++) {
            at[k] = root_of_unity(k, N);
            sine[k] = cos_of_turn(4 * k + N, 4 * N);
        }
    }
};

/* ---- Butterflies ---- */

HX_CONSTANT_FN int least_prime(int n, int candidate = 2) {
    return candidate >= n ? n : n % candidate == 0 ? candidate : least_prime(n, candidate + 1);
}

/* The highest power of `prime` that divides n. */
HX_CONSTANT_FN int power_in(int n, int prime) {
    return n % prime ? 1 : prime * power_in(n / prime, prime);
}

/* The multiple of `step` that is 1 modulo n. */
HX_CONSTANT_FN int unit_multiple(int step, int n, int candidate = 0) {
    return candidate % n == 1 ? candidate : unit_multiple(step, n, candidate + step);
}

template <int N> HX_FN void butterfly(complex (&v)[N]);

/* Points n and N - n share a cosine and have opposite sines, and so do outputs k and N - k. */
template <int N> HX_FN void odd_prime_butterfly(complex (&v)[N]) {
    constexpr roots_of_unity<N> roots;
    const complex first = v[0];
    complex sums[N / 2 + 1], differences[N / 2 + 1];
    HX_UNROLL
    for (int n = 1; n <= N / 2; n++) {
        sums[n] = v[n] + v[N - n];
        differences[n] = v[n] - v[N - n];
        v[0] = v[0] + sums[n];
    }
    HX_UNROLL
    for (int k = 1; k <= N / 2; k++) {
        complex even = first;
        HX_UNROLL
        for (int n = 1; n <= N / 2; n++) {
            const real cosine = roots.at[n * k % N].x;
            even = {hx_fma(cosine, sums[n].x, even.x), hx_fma(cosine, sums[n].y, even.y)};
        }
        /* The first sine is factored out, so that it rides on the last additions. */
        complex odd = differences[1];
        HX_UNROLL
        for (int n = 2; n <= N / 2; n++) {
            const real ratio = (real)(roots.sine[n * k % N] / roots.sine[k]);
            odd = {hx_fma(ratio, differences[n].x, odd.x), hx_fma(ratio, differences[n].y, odd.y)};
        }
        const real sine = roots.at[k].y;
        v[k] = {hx_fma(-sine, odd.y, even.x), hx_fma(sine, odd.x, even.y)};
        v[N - k] = {hx_fma(sine, odd.y, even.x), hx_fma(-sine, odd.x, even.y)};
    }
}

/* A transforms of length B follow B of length A. Where A and B are coprime, Good and Thomas's indices spare the
 * twiddle factors between them. */
template <int A, int B> HX_FN void composite_butterfly(complex (&v)[A * B]) {
    constexpr int N = A * B;
    constexpr bool coprime = B % least_prime(A) != 0;
    constexpr int a_step = coprime ? unit_multiple(B, A) : 1, b_step = coprime ? unit_multiple(A, B) : A;
    constexpr roots_of_unity<N> roots;
    complex rows[A][B];
    HX_UNROLL
    for (int b = 0; b < B; b++) {
        complex column[A];
        HX_UNROLL
        for (int a = 0; a < A; a++)
            column[a] = v[(a * B + b * (coprime ? A : 1)) % N];
        butterfly(column);
        HX_UNROLL
        for (int a = 0; a < A; a++) {
            const int turn = coprime ? 0 : a * b;
            const complex quarter_turned = {column[a].y, -column[a].x};
            rows[a][b] = turn == 0 ? column[a] : 4 * turn == N ? quarter_turned : column[a] * roots.at[turn];
        }
    }
    HX_UNROLL
    for (int a = 0; a < A; a++) {
        butterfly(rows[a]);
        HX_UNROLL
        for (int b = 0; b < B; b++)
            v[(a * a_step + b * b_step) % N] = rows[a][b];
    }
}

template <int N> HX_FN void butterfly(complex (&v)[N]) {
    if constexpr (N == 2) {
        const complex sum = v[0] + v[1];
        v[1] = v[0] - v[1];
        v[0] = sum;
    } else if constexpr (N > 2) {
        constexpr int prime = least_prime(N), power = power_in(N, prime);
        constexpr int factor = power < N ? power : N % 16 == 0 ? 4 : prime;
        if constexpr (prime == N)
            odd_prime_butterfly(v);
        else
            composite_butterfly<factor, N / factor>(v);
    }
}

#endif
