/* CUDA C++ as NVRTC offers it, for the host compiler. It comes before every module, and includes no system header,
 * which keeps compilation quick. */
#include "runtime.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1

/* The compiler ignores these two attributes; nvrtc.c finds kernels by them. */
#define __global__ __attribute__((simt_entry))
#define __launch_bounds__(...) __attribute__((simt_bounds(__VA_ARGS__)))

#define __host__
#define __device__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? (void)0 : simt_fault("the assumption %s is false", #condition))
#define assert(condition) ((condition) ? (void)0 : simt_fault("the assertion %s failed", #condition))
#define NULL __null

/* One block runs at a time, so a static variable serves. Nothing else of a module is in its .bss, and `used`
 * keeps the compiler from assuming that it starts as zero. */
#define __shared__ static __attribute__((used))
#define HX_DYNAMIC_SHARED(type, name) type *const name = (type *)simt_dynamic_shared

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

#define SIMT_VECTORS(name, type, align2, align4)                                                                       \
    struct __align__(align2) name##2 {                                                                                 \
        type x, y;                                                                                                     \
    };                                                                                                                 \
    struct name##3 {                                                                                                   \
        type x, y, z;                                                                                                  \
    };                                                                                                                 \
    struct __align__(align4) name##4 {                                                                                 \
        type x, y, z, w;                                                                                               \
    };                                                                                                                 \
    inline name##2 make_##name##2(type x, type y) {                                                                    \
        return {x, y};                                                                                                 \
    }                                                                                                                  \
    inline name##3 make_##name##3(type x, type y, type z) {                                                            \
        return {x, y, z};                                                                                              \
    }                                                                                                                  \
    inline name##4 make_##name##4(type x, type y, type z, type w) {                                                    \
        return {x, y, z, w};                                                                                           \
    }
SIMT_VECTORS(char, signed char, 2, 4)
SIMT_VECTORS(uchar, unsigned char, 2, 4)
SIMT_VECTORS(short, short, 4, 8)
SIMT_VECTORS(ushort, unsigned short, 4, 8)
SIMT_VECTORS(int, int, 8, 16)
SIMT_VECTORS(uint, unsigned, 8, 16)
SIMT_VECTORS(long, long, 16, 16)
SIMT_VECTORS(ulong, unsigned long, 16, 16)
SIMT_VECTORS(longlong, long long, 16, 16)
SIMT_VECTORS(ulonglong, unsigned long long, 16, 16)
SIMT_VECTORS(float, float, 8, 16)
SIMT_VECTORS(double, double, 16, 16)

#pragma GCC visibility push(default)
extern "C" {
/* The scheduler rewrites these, but to any one thread they are constant. */
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
int printf(const char *, ...);
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
extern char __bss_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
}
#pragma GCC visibility pop
constexpr int warpSize = 32;

inline void __trap() {
    simt_fault("it trapped");
}

template <typename To, typename From> inline To simt_bits(From value) {
    To bits{};
    __builtin_memcpy(&bits, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return bits;
}

#include "arithmetic.cuh"
#include "threads.cuh"

/* ---- How nvrtc.c lists a module's kernels ---- */

template <auto kernel> struct simt_entry;
template <typename... Arguments, void (*kernel)(Arguments...)> struct simt_entry<kernel> {
    static constexpr unsigned bytes[] = {sizeof(Arguments)..., 0};
    simt_entry(const Arguments &...arguments) { kernel(arguments...); }
    /* Braces evaluate from left to right. */
    static void call(void **next) { simt_entry{*(const Arguments *)*next++...}; }
    static constexpr simt_kernel describe(const char *name, unsigned max_threads = 1024, unsigned = 0) {
        return {name, call, bytes, max_threads};
    }
};
