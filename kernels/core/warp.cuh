/* What the threads of a warp, and of a block, do together. Blocks are one-dimensional and hold whole warps, and all 32
 * lanes must reach each hx_warp_* call. Everything runs on sm_75. */
#ifndef HX_CORE_WARP_CUH
#define HX_CORE_WARP_CUH

#include "physics/real.h"

#define HX_WARP 32
#define HX_ALL_LANES 0xffffffffu

/* Declares `type name[]`, the block's dynamic shared memory, aligned to 16 bytes. tests/simt has its own. */
#ifndef HX_DYNAMIC_SHARED
#define HX_DYNAMIC_SHARED(type, name)                                                                                  \
    extern __shared__ __align__(16) unsigned char hx_dynamic_shared[];                                                 \
    type *const name = (type *)hx_dynamic_shared
#endif

HX_FN int hx_lane(void) {
    return threadIdx.x % HX_WARP;
}

HX_FN int hx_warp_in_block(void) {
    return threadIdx.x / HX_WARP;
}

/* ---- Votes ---- */

HX_FN uint32_t hx_warp_ballot(bool vote) {
    return __ballot_sync(HX_ALL_LANES, vote);
}

HX_FN bool hx_warp_any(bool vote) {
    return __any_sync(HX_ALL_LANES, vote);
}

HX_FN bool hx_warp_all(bool vote) {
    return __all_sync(HX_ALL_LANES, vote);
}

HX_FN uint32_t hx_lanes_below(void) {
#ifdef __CUDA_ARCH__
    uint32_t mask;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
    return mask;
#else
    return (1u << hx_lane()) - 1;
#endif
}

/* How many lanes below this one are set in a ballot. */
HX_FN int hx_count_below(uint32_t ballot) {
    return __popc(ballot & hx_lanes_below());
}

/* Appends the lanes that keep an item to a list, in lane order. Gives this lane's slot, and advances `length`. */
HX_FN int hx_warp_compact(bool keep, int *length) {
    const uint32_t ballot = hx_warp_ballot(keep);
    const int slot = *length + hx_count_below(ballot);
    *length += __popc(ballot);
    return slot;
}

/* ---- Shuffles, of float, double, and 32-bit and 64-bit integers ---- */

template <typename T> HX_FN T hx_warp_read(T value, int lane) {
    return __shfl_sync(HX_ALL_LANES, value, lane);
}

/* For a value on which all lanes agree. Telling the compiler so frees registers, and spares checks for divergence. */
template <typename T> HX_FN T hx_warp_uniform(T value) {
    return hx_warp_read(value, 0);
}

/* The same for an address in shared memory, which the compiler would otherwise derive afresh, slowly, in each loop. */
template <typename T> HX_FN T *hx_warp_uniform_shared(T *address) {
#ifdef __CUDA_ARCH__
    return (T *)__cvta_shared_to_generic(hx_warp_read((uint32_t)__cvta_generic_to_shared(address), 0));
#else
    return address;
#endif
}

template <typename T> HX_FN T hx_warp_xor(T value, int lane_mask) {
    return __shfl_xor_sync(HX_ALL_LANES, value, lane_mask);
}

/* The value of the lane `distance` below; the lowest lanes keep their own. */
template <typename T> HX_FN T hx_warp_up(T value, int distance) {
    return __shfl_up_sync(HX_ALL_LANES, value, distance);
}

/* The value of the lane `distance` above; the highest lanes keep their own. */
template <typename T> HX_FN T hx_warp_down(T value, int distance) {
    return __shfl_down_sync(HX_ALL_LANES, value, distance);
}

/* ---- Reductions over each run of `width` lanes, a power of two ----
 * They form a fixed tree, from the farthest partner to the nearest, and all lanes of a run get the same bits. */

template <int width = HX_WARP, typename T> HX_FN T hx_warp_sum(T value) {
    HX_UNROLL
    for (int distance = width / 2; distance > 0; distance /= 2)
        value += hx_warp_xor(value, distance);
    return value;
}

/* These two pass over a NaN. */
template <int width = HX_WARP, typename T> HX_FN T hx_warp_min(T value) {
    HX_UNROLL
    for (int distance = width / 2; distance > 0; distance /= 2)
        value = min(value, hx_warp_xor(value, distance));
    return value;
}

template <int width = HX_WARP, typename T> HX_FN T hx_warp_max(T value) {
    HX_UNROLL
    for (int distance = width / 2; distance > 0; distance /= 2)
        value = max(value, hx_warp_xor(value, distance));
    return value;
}

/* These two go over the whole warp, in one instruction from sm_80 on. */
HX_FN uint32_t hx_warp_least(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(HX_ALL_LANES, value);
#else
    return hx_warp_min(value);
#endif
}

HX_FN uint32_t hx_warp_or(uint32_t bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(HX_ALL_LANES, bits);
#else
    for (int distance = HX_WARP / 2; distance > 0; distance /= 2)
        bits |= hx_warp_xor(bits, distance);
    return bits;
#endif
}

/* ---- Scans ---- */

/* The sum over this lane and those below. */
template <typename T> HX_FN T hx_warp_inclusive_scan(T value) {
    HX_UNROLL
    for (int distance = 1; distance < HX_WARP; distance *= 2) {
        const T below = hx_warp_up(value, distance);
        if (hx_lane() >= distance)
            value += below;
    }
    return value;
}

/* The sum over the block's threads below this one; `total` gets the sum over all. Every thread of the block calls it,
 * and it is a barrier. */
HX_FN int hx_block_exclusive_scan(int value, int *total) {
    __shared__ int warp_totals[HX_WARP];
    const int in_warp = hx_warp_inclusive_scan(value);
    __syncthreads(); /* an earlier call may still be reading */
    if (hx_lane() == HX_WARP - 1)
        warp_totals[hx_warp_in_block()] = in_warp;
    __syncthreads();
    const int own = hx_lane() < (int)(blockDim.x / HX_WARP) ? warp_totals[hx_lane()] : 0;
    const int through = hx_warp_inclusive_scan(own);
    *total = hx_warp_read(through, HX_WARP - 1);
    return hx_warp_read(through - own, hx_warp_in_block()) + in_warp - value;
}

/* ---- Atomics ---- */

/* Wraps on overflow. */
HX_FN void hx_atomic_add64(int64_t *sum, int64_t term) {
    atomicAdd((unsigned long long *)sum, (unsigned long long)term);
}

/* ---- Overlapping launches ----
 * A kernel launched with programmatic stream serialization may start before the one ahead of it ends. It must call
 * hx_await_previous_kernel before it touches memory that earlier kernels use. Before sm_90 both do nothing. */

HX_FN void hx_await_previous_kernel(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Once every block has called this or ended, the next such kernel may start. */
HX_FN void hx_release_next_kernel(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* In this order, only one kernel is ever unfinished while another runs ahead of its wait. */
HX_FN void hx_follow_previous_kernel(void) {
    hx_await_previous_kernel();
    hx_release_next_kernel();
}

#endif
