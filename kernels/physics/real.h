/* The numbers that both engines compute with. This folder is written in the subset that is both C17 and CUDA C++, and
 * under NVRTC it includes no system header.
 *
 * `real` is float if HX_SINGLE is defined, else double. Kernels are compiled without contraction, so a fused
 * multiply-add happens only where hx_fma is written. A literal with a fraction is cast to `real`, which keeps FP64 out
 * of the float build. */
#ifndef HX_PHYSICS_REAL_H
#define HX_PHYSICS_REAL_H

#ifdef __CUDACC__
/* As on a Linux host, so that a struct has one layout on both sides. */
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
#define HX_FN static __device__ __forceinline__
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#define HX_FN static inline __attribute__((always_inline, unused))
#endif

/* Goes before a loop with a constant bound whose arrays must stay in registers. */
#ifdef __CUDA_ARCH__
#define HX_UNROLL _Pragma("unroll")
#else
#define HX_UNROLL _Pragma("GCC unroll 16")
#endif

#ifdef HX_SINGLE
typedef float real;
#define HX_MATH(name) name##f
#define HX_EPSILON 1.1920929e-7f
#else
typedef double real;
#define HX_MATH(name) name
#define HX_EPSILON 2.220446049250313e-16
#endif

/* Plain double literals: cast them to `real` in per-atom code. */
#define HX_PI 3.14159265358979323846
#define HX_TWO_OVER_SQRT_PI 1.12837916709551257390
#define HX_COULOMB 138.93545764438198     /* 1 / (4 pi epsilon_0), in kJ nm / (mol e^2) */
#define HX_BOLTZMANN 0.00831446261815324  /* kJ / (mol K) */
#define HX_BAR_NM3_IN_KJ_MOL 0.0602214076 /* a bar times a cubic nanometre */

/* ---- Arithmetic ---- */

HX_FN real hx_fma(real a, real b, real c) {
#if defined(__CUDACC__) || defined(HX_SINGLE)
    return HX_MATH(fma)(a, b, c);
#else
    return a * b + c; /* fma() is a library call in a portable x86 build */
#endif
}

/* Within 2 ulp in the GPU's float build, where a divisor past 2^126 gives 0. */
HX_FN real hx_div(real a, real b) {
#if defined(__CUDACC__) && defined(HX_SINGLE)
    return __fdividef(a, b);
#else
    return a / b;
#endif
}

HX_FN real hx_rsqrt(real x) {
#ifdef __CUDACC__
    return HX_MATH(rsqrt)(x);
#else
    return 1 / HX_MATH(sqrt)(x);
#endif
}

/* Both give b if a is NaN. */
HX_FN real hx_min(real a, real b) {
#ifdef __CUDACC__
    return HX_MATH(fmin)(a, b);
#else
    return a < b ? a : b;
#endif
}

HX_FN real hx_max(real a, real b) {
#ifdef __CUDACC__
    return HX_MATH(fmax)(a, b);
#else
    return a > b ? a : b;
#endif
}

#define HX_UNARY(name, library_name)                                                                                   \
    HX_FN real name(real x) {                                                                                          \
        return HX_MATH(library_name)(x);                                                                               \
    }
HX_UNARY(hx_sqrt, sqrt)
HX_UNARY(hx_cbrt, cbrt)
HX_UNARY(hx_exp, exp)
HX_UNARY(hx_exp2, exp2)
HX_UNARY(hx_log, log)
HX_UNARY(hx_sin, sin)
HX_UNARY(hx_cos, cos)
HX_UNARY(hx_tan, tan)
HX_UNARY(hx_asin, asin)
HX_UNARY(hx_acos, acos)
HX_UNARY(hx_atan, atan)
HX_UNARY(hx_sinh, sinh)
HX_UNARY(hx_cosh, cosh)
HX_UNARY(hx_tanh, tanh)
HX_UNARY(hx_erf, erf)
HX_UNARY(hx_erfc, erfc)
HX_UNARY(hx_abs, fabs)
HX_UNARY(hx_floor, floor)
HX_UNARY(hx_ceil, ceil)
HX_UNARY(hx_rint, rint)
#undef HX_UNARY

HX_FN real hx_atan2(real y, real x) {
    return HX_MATH(atan2)(y, x);
}

HX_FN real hx_pow(real base, real exponent) {
    return HX_MATH(pow)(base, exponent);
}

/* ---- Vectors ---- */

typedef struct {
    real x, y, z;
} real3;

HX_FN real3 hx_real3(real x, real y, real z) {
    const real3 vector = {x, y, z};
    return vector;
}

HX_FN real3 hx_add(real3 a, real3 b) {
    return hx_real3(a.x + b.x, a.y + b.y, a.z + b.z);
}

HX_FN real3 hx_sub(real3 a, real3 b) {
    return hx_real3(a.x - b.x, a.y - b.y, a.z - b.z);
}

HX_FN real3 hx_negate(real3 a) {
    return hx_real3(-a.x, -a.y, -a.z);
}

HX_FN real3 hx_scale(real3 a, real factor) {
    return hx_real3(a.x * factor, a.y * factor, a.z * factor);
}

/* a + b * factor */
HX_FN real3 hx_add_scaled(real3 a, real3 b, real factor) {
    return hx_real3(hx_fma(b.x, factor, a.x), hx_fma(b.y, factor, a.y), hx_fma(b.z, factor, a.z));
}

HX_FN real hx_dot(real3 a, real3 b) {
    return hx_fma(a.z, b.z, hx_fma(a.y, b.y, a.x * b.x));
}

HX_FN real hx_norm2(real3 a) {
    return hx_dot(a, a);
}

HX_FN real3 hx_cross(real3 a, real3 b) {
    return hx_real3(hx_fma(a.y, b.z, -(a.z * b.y)), hx_fma(a.z, b.x, -(a.x * b.z)), hx_fma(a.x, b.y, -(a.y * b.x)));
}

#endif
