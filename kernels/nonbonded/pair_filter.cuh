/* Tells which atoms are within the cutoff of any atom of a cluster. Each lane asks about two. The answer may be yes for
 * an atom that is just outside, and is never no for one inside. Positions are relative to the cluster's centre, and
 *
 *   |a - i|^2 - cutoff^2 = (a, |a|^2 - cutoff^2) . (-2 i, 1) + |i|^2
 *
 * which is a matrix product. Cards from sm_80 on do it on their tensor cores in half precision, with a wider margin. */
#ifndef HX_NONBONDED_PAIR_FILTER_CUH
#define HX_NONBONDED_PAIR_FILTER_CUH

#include "core/replica.cuh"

/* An atom, and whether the Coulomb cutoff of the prolate split is the one to test it against. */
struct filtered_atom {
    real3 position;
    bool is_short;
};

struct two_answers {
    bool first, second;
};

/* The square of the longest vector that a product near the cutoff involves: rounding errors scale with it. */
HX_FN real filter_scale(real3 half) {
    const real length = hx_fma(2, hx_sqrt(hx_norm2(half)), CUTOFF);
    return length * length;
}

#if __CUDA_ARCH__ >= 800 && defined(HX_SINGLE) && !defined(HX_PLAIN_FILTER)

/* Two halves. What is too large for one becomes the largest finite half, since infinity times zero would be NaN. */
HX_FN uint32_t pack(float low, float high) {
    uint32_t pair;
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0 /* .satfinite came with CUDA 12.1 */
    constexpr uint32_t LARGEST = 0x7bff7bff, LOWEST = 0xfbfffbff;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    asm("min.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(LARGEST));
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(LOWEST));
#else
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#endif
    return pair;
}

struct filter_operands {
    alignas(16) uint16_t squares[HX_CLUSTER];
    uint2 columns[HX_CLUSTER];

    HX_METHOD void set(int i, real3 atom) {
        squares[i] = (uint16_t)pack(hx_norm2(atom), 0);
        columns[i] = {pack(-2 * atom.x, -2 * atom.y), pack(-2 * atom.z, 1)};
    }
};

/* In mma.m16n8k16 a lane holds four columns of rows r and r + 8 of A, where r = lane / 4, and gets two columns of the
 * same rows of the product. Each lane fills its share of A with its own two atoms. B is zero but for the blocks that
 * join a lane's columns of A to its columns of the product, where it has two of the cluster's atoms. Four products then
 * test 64 atoms against all eight. */
struct pair_filter {
    uint2 columns[4];
    uint32_t squares[4];
    float threshold, short_threshold;

    HX_METHOD pair_filter(const filter_operands &own, real3 half, float short_cutoff) {
        constexpr uint32_t MINUS_ONES = 0xbc00bc00;
        const float scale = filter_scale(half);
        const bool fits = scale < 1e4f; /* in half precision; otherwise every atom passes */
        threshold = hx_fma(scale, 1.0f / 512, CUTOFF * CUTOFF);
        short_threshold = hx_fma(scale, 1.0f / 512, short_cutoff * short_cutoff);
        const bool in_block = fits && hx_lane() % 4 == hx_lane() / 8;
        HX_UNROLL
        for (int k = 0; k < 4; k++) {
            columns[k] = in_block ? own.columns[2 * k + hx_lane() / 4 % 2] : uint2{0, 0};
            squares[k] = fits ? ((const uint32_t *)own.squares)[k] : MINUS_ONES;
        }
    }

    HX_METHOD float excess(filtered_atom atom) const {
        const real3 at = atom.position;
        const float limit = atom.is_short ? short_threshold : threshold;
        return hx_fma(at.z, at.z, hx_fma(at.y, at.y, hx_fma(at.x, at.x, -limit)));
    }

    HX_METHOD two_answers passes(filtered_atom first, filtered_atom second) const {
        const uint32_t a0 = pack(first.position.x, first.position.y), a1 = pack(second.position.x, second.position.y);
        const uint32_t a2 = pack(first.position.z, excess(first)), a3 = pack(second.position.z, excess(second));
        uint32_t first_signs = 0, second_signs = 0;
        HX_UNROLL
        for (int k = 0; k < 4; k++) {
            uint32_t d0, d1;
            asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%8, %9};"
                : "=r"(d0), "=r"(d1)
                : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(columns[k].x), "r"(columns[k].y), "r"(squares[k]),
                  "r"(squares[k]));
            first_signs |= d0;
            second_signs |= d1;
        }
        return {(first_signs & 0x80008000) != 0, (second_signs & 0x80008000) != 0};
    }
};

#else

struct filter_operands {
    real4 atoms[HX_CLUSTER]; /* w is half of the squared length */

    HX_METHOD void set(int i, real3 atom) { atoms[i] = with_w(atom, (real)0.5 * hx_norm2(atom)); }
};

struct pair_filter {
    real4 own[HX_CLUSTER];
    real half_threshold, short_half_threshold;

    HX_METHOD pair_filter(const filter_operands &operands, real3 half, real short_cutoff) {
        half_threshold = (real)0.5 * hx_fma(filter_scale(half), 16 * HX_EPSILON, CUTOFF * CUTOFF);
        short_half_threshold = (real)0.5 * hx_fma(filter_scale(half), 16 * HX_EPSILON, short_cutoff * short_cutoff);
        HX_UNROLL
        for (int i = 0; i < HX_CLUSTER; i++)
            own[i] = operands.atoms[i];
    }

    HX_METHOD bool passes(filtered_atom asked) const {
        const real3 atom = asked.position;
        real least = 0;
        HX_UNROLL
        for (int i = 0; i < HX_CLUSTER; i++) {
            const real value =
                hx_fma(-own[i].z, atom.z, hx_fma(-own[i].y, atom.y, hx_fma(-own[i].x, atom.x, own[i].w)));
            least = i == 0 ? value : hx_min(least, value);
        }
        return hx_fma((real)0.5, hx_norm2(atom), least) < (asked.is_short ? short_half_threshold : half_threshold);
    }

    HX_METHOD two_answers passes(filtered_atom first, filtered_atom second) const {
        return {passes(first), passes(second)};
    }
};

#endif

#endif
