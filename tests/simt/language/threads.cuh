/* CUDA's barriers, warp collectives, atomics and memory intrinsics. A thread runs undisturbed until it waits, so an
 * atomic is a plain update. */

/* clang-format off */
inline void __syncthreads(int line = __builtin_LINE()) { simt_barrier(line, 0); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) { return simt_barrier(line, vote != 0); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return simt_barrier(line, vote != 0) != 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) { return simt_barrier(line, vote == 0) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

inline void __syncwarp(unsigned mask = ~0u) { simt_meet(SIMT_SYNC, mask, 0); }
inline unsigned __activemask() { return 1u << simt_lane; }
inline unsigned __ballot_sync(unsigned mask, int vote) { return simt_meet(SIMT_VOTE, mask, vote != 0)->ballot; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <typename T> inline T __ldg(const T *address) { return *address; }
template <typename T> inline T __ldca(const T *address) { return *address; }
template <typename T> inline T __ldcg(const T *address) { return *address; }
template <typename T> inline T __ldcs(const T *address) { return *address; }
template <typename T> inline T __ldcv(const T *address) { return *address; }
template <typename T> inline void __stcg(T *address, T value) { *address = value; }
template <typename T> inline void __stcs(T *address, T value) { *address = value; }
template <typename T> inline void __stwt(T *address, T value) { *address = value; }
/* clang-format on */

/* Unary plus promotes narrow integers, and refuses structs, as CUDA's overloads do. */
template <typename T> inline auto simt_shuffle(unsigned mask, T value, unsigned source) {
    return simt_bits<decltype(+value)>(
        simt_meet(SIMT_SHUFFLE, mask, simt_bits<unsigned long long>(+value))->values[source]);
}

template <typename T> inline auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return simt_shuffle(mask, value, (simt_lane & -width) | (source & (width - 1)));
}

template <typename T> inline auto __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = 32) {
    distance %= 32;
    return simt_shuffle(mask, value, simt_lane % width >= distance ? simt_lane - distance : simt_lane);
}

template <typename T> inline auto __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = 32) {
    distance %= 32;
    return simt_shuffle(mask, value, simt_lane % width + distance < width ? simt_lane + distance : simt_lane);
}

template <typename T> inline auto __shfl_xor_sync(unsigned mask, T value, int flips, int width = 32) {
    const unsigned source = simt_lane ^ (flips & 31);
    return simt_shuffle(mask, value, source <= (simt_lane | (width - 1)) ? source : simt_lane);
}

template <typename T> inline unsigned __match_any_sync(unsigned mask, T value) {
    const simt_meeting *meeting = simt_meet(SIMT_MATCH, mask, simt_bits<unsigned long long>(+value));
    unsigned equal = 0;
    for (int lane = 0; lane < 32; lane++)
        equal |= (unsigned)(meeting->values[lane] == meeting->values[simt_lane]) << lane;
    return equal & meeting->members;
}

#define SIMT_REDUCTION(name, type, combined)                                                                           \
    inline type __reduce_##name##_sync(unsigned mask, type a) {                                                        \
        const simt_meeting *meeting = simt_meet(SIMT_REDUCE, mask, (unsigned)a);                                       \
        for (unsigned rest = meeting->members & ~(1u << simt_lane); rest; rest &= rest - 1) {                          \
            const type b = (type)meeting->values[__builtin_ctz(rest)];                                                 \
            a = combined;                                                                                              \
        }                                                                                                              \
        return a;                                                                                                      \
    }
SIMT_REDUCTION(add, int, (unsigned)a + (unsigned)b)
SIMT_REDUCTION(add, unsigned, a + b)
SIMT_REDUCTION(min, int, min(a, b))
SIMT_REDUCTION(min, unsigned, min(a, b))
SIMT_REDUCTION(max, int, max(a, b))
SIMT_REDUCTION(max, unsigned, max(a, b))
SIMT_REDUCTION(and, unsigned, (a & b))
SIMT_REDUCTION(or, unsigned, a | b)
SIMT_REDUCTION(xor, unsigned, a ^ b)

/* Only the overloads that CUDA has. */
#define SIMT_ATOMIC(name, type, updated)                                                                               \
    inline type atomic##name(type *address, type b) {                                                                  \
        const type a = *address;                                                                                       \
        *address = updated;                                                                                            \
        return a;                                                                                                      \
    }
#define SIMT_INTEGER_ATOMICS(type)                                                                                     \
    SIMT_ATOMIC(Add, type, (unsigned long long)a + (unsigned long long)b)                                              \
    SIMT_ATOMIC(Exch, type, b)                                                                                         \
    SIMT_ATOMIC(Min, type, min(a, b))                                                                                  \
    SIMT_ATOMIC(Max, type, max(a, b))                                                                                  \
    SIMT_ATOMIC(And, type, (a & b))                                                                                    \
    SIMT_ATOMIC(Or, type, a | b)                                                                                       \
    SIMT_ATOMIC(Xor, type, a ^ b)                                                                                      \
    inline type atomicCAS(type *address, type expected, type value) {                                                  \
        return *address == expected ? atomicExch(address, value) : *address;                                           \
    }
SIMT_INTEGER_ATOMICS(int)
SIMT_INTEGER_ATOMICS(unsigned)
SIMT_INTEGER_ATOMICS(unsigned long long)
SIMT_ATOMIC(Min, long long, min(a, b))
SIMT_ATOMIC(Max, long long, max(a, b))
SIMT_ATOMIC(Sub, int, (unsigned)a - (unsigned)b)
SIMT_ATOMIC(Sub, unsigned, a - b)
SIMT_ATOMIC(Inc, unsigned, a >= b ? 0 : a + 1)
SIMT_ATOMIC(Dec, unsigned, a == 0 || a > b ? b : a - 1)
SIMT_ATOMIC(Add, float, a + b)
SIMT_ATOMIC(Add, double, a + b)
SIMT_ATOMIC(Exch, float, b)
