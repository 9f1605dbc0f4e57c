/* Sums over a warp, of a value for each atom of a cluster. Folding takes a third of the shuffles of eight plain sums.
 */
#ifndef HX_CORE_CLUSTER_SUMS_CUH
#define HX_CORE_CLUSTER_SUMS_CUH

#include "core/replica.cuh"

/* Always one instruction. Written in C++, a choice may become two moves, or a branch around the whole formula, which
 * keeps a lane's eight pairs from overlapping. */
HX_FN real choose(bool condition, real if_so, real if_not) {
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f32 %0, %0, %1, p; }" : "+f"(if_so) : "f"(if_not), "r"(+condition));
    return if_so;
#elif defined(__CUDA_ARCH__)
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; selp.f64 %0, %0, %1, p; }" : "+d"(if_so) : "d"(if_not), "r"(+condition));
    return if_so;
#else
    return condition ? if_so : if_not;
#endif
}

HX_FN real3 choose(bool condition, real3 if_so, real3 if_not) {
    return hx_real3(choose(condition, if_so.x, if_not.x), choose(condition, if_so.y, if_not.y),
                    choose(condition, if_so.z, if_not.z));
}

HX_FN real add_partners(real kept, real given, int distance) {
    return kept + hx_warp_xor(given, distance);
}

HX_FN real3 add_partners(real3 kept, real3 given, int distance) {
    return hx_real3(add_partners(kept.x, given.x, distance), add_partners(kept.y, given.y, distance),
                    add_partners(kept.z, given.z, distance));
}

/* Halves the number of sums that a lane holds, and adds its partner's share of the half that it keeps. */
template <int count, typename T> HX_FN void fold(T (&values)[HX_CLUSTER], int distance) {
    const bool upper = hx_lane() & distance;
    HX_UNROLL
    for (int i = 0; i < count; i++)
        values[i] = add_partners(choose(upper, values[i + count], values[i]),
                                 choose(upper, values[i], values[i + count]), distance);
}

constexpr int LANES_OF_AN_ATOM = HX_WARP / HX_CLUSTER;

/* Returns the sum for the atom hx_lane() / LANES_OF_AN_ATOM, and spoils the values. */
template <typename T> HX_FN T sum_by_atom(T (&values)[HX_CLUSTER]) {
    fold<4>(values, 16);
    fold<2>(values, 8);
    fold<1>(values, 4);
    const T half = add_partners(values[0], values[0], 2);
    return add_partners(half, half, 1);
}

#endif
