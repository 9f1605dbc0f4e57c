/* CUDA's mathematical functions and arithmetic intrinsics. The approximate ones are exact here. */

/* ---- The C library, with CUDA's overloads for float ---- */

#pragma GCC visibility push(default)
#define SIMT_LIBRARY_1(name)                                                                                           \
    extern "C" double name(double) noexcept;                                                                           \
    extern "C" float name##f(float) noexcept;                                                                          \
    inline float name(float x) {                                                                                       \
        return name##f(x);                                                                                             \
    }
#define SIMT_LIBRARY_2(name)                                                                                           \
    extern "C" double name(double, double) noexcept;                                                                   \
    extern "C" float name##f(float, float) noexcept;                                                                   \
    inline float name(float x, float y) {                                                                              \
        return name##f(x, y);                                                                                          \
    }
/* clang-format off */
SIMT_LIBRARY_1(sqrt) SIMT_LIBRARY_1(cbrt) SIMT_LIBRARY_1(fabs)
SIMT_LIBRARY_1(exp) SIMT_LIBRARY_1(exp2) SIMT_LIBRARY_1(exp10) SIMT_LIBRARY_1(expm1)
SIMT_LIBRARY_1(log) SIMT_LIBRARY_1(log2) SIMT_LIBRARY_1(log10) SIMT_LIBRARY_1(log1p)
SIMT_LIBRARY_1(sin) SIMT_LIBRARY_1(cos) SIMT_LIBRARY_1(tan)
SIMT_LIBRARY_1(asin) SIMT_LIBRARY_1(acos) SIMT_LIBRARY_1(atan)
SIMT_LIBRARY_1(sinh) SIMT_LIBRARY_1(cosh) SIMT_LIBRARY_1(tanh) SIMT_LIBRARY_1(erf) SIMT_LIBRARY_1(erfc)
SIMT_LIBRARY_1(floor) SIMT_LIBRARY_1(ceil) SIMT_LIBRARY_1(trunc) SIMT_LIBRARY_1(round)
SIMT_LIBRARY_1(rint) SIMT_LIBRARY_1(nearbyint)
SIMT_LIBRARY_2(atan2) SIMT_LIBRARY_2(pow) SIMT_LIBRARY_2(hypot) SIMT_LIBRARY_2(fmod) SIMT_LIBRARY_2(remainder)
SIMT_LIBRARY_2(copysign) SIMT_LIBRARY_2(nextafter)

extern "C" {
double fma(double, double, double) noexcept;
float fmaf(float, float, float) noexcept;
double ldexp(double, int) noexcept;
float ldexpf(float, int) noexcept;
double frexp(double, int *) noexcept;
float frexpf(float, int *) noexcept;
void sincos(double, double *, double *) noexcept;
void sincosf(float, float *, float *) noexcept;
}
#pragma GCC visibility pop

/* A namespace keeps the compiler from taking these for the C library's, which are slow calls or absent. */
namespace simt_math {
#define SIMT_REAL(type, f)                                                                                             \
    inline type rsqrt##f(type x) { return 1 / sqrt(x); }                                                               \
    inline type rcbrt##f(type x) { return 1 / cbrt(x); }                                                               \
    inline type fmin##f(type a, type b) { return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b; }        \
    inline type fmax##f(type a, type b) { return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b; }        \
    inline type sinpi##f(type x) { return (type)sin(3.14159265358979323846 * x); }                                     \
    inline type cospi##f(type x) { return (type)cos(3.14159265358979323846 * x); }                                     \
    inline void sincospi##f(type x, type *sine, type *cosine) { *sine = sinpi##f(x), *cosine = cospi##f(x); }          \
    inline type min(type a, type b) { return fmin##f(a, b); }                                                          \
    inline type max(type a, type b) { return fmax##f(a, b); }                                                          \
    inline type abs(type x) { return fabs(x); }                                                                        \
    inline bool isfinite(type x) { return __builtin_isfinite(x); }                                                     \
    inline bool isinf(type x) { return __builtin_isinf(x); }                                                           \
    inline bool isnan(type x) { return x != x; }                                                                       \
    inline bool signbit(type x) { return __builtin_signbit(x); }
SIMT_REAL(float, f)
SIMT_REAL(double, )
inline float rsqrt(float x) { return rsqrtf(x); }
inline float fmin(float a, float b) { return fminf(a, b); }
inline float fmax(float a, float b) { return fmaxf(a, b); }
inline double min(float a, double b) { return fmin((double)a, b); }
inline double min(double a, float b) { return fmin(a, (double)b); }
inline double max(float a, double b) { return fmax((double)a, b); }
inline double max(double a, float b) { return fmax(a, (double)b); }
}
using namespace simt_math;
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline void sincos(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }

/* ---- Fast and explicitly rounded arithmetic ---- */

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
inline float __powf(float x, float y) { return exp2f(y * log2f(x)); }
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126f ? a * (0 / b) : a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return (float)rsqrt((double)x); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
#define SIMT_ROUNDED(type, letter)                                                                                     \
    inline type __##letter##add_rn(type a, type b) { return a + b; }                                                   \
    inline type __##letter##sub_rn(type a, type b) { return a - b; }                                                   \
    inline type __##letter##mul_rn(type a, type b) { return a * b; }                                                   \
    inline type __##letter##div_rn(type a, type b) { return a / b; }                                                   \
    inline type __##letter##rcp_rn(type x) { return 1 / x; }                                                           \
    inline type __##letter##sqrt_rn(type x) { return sqrt(x); }
SIMT_ROUNDED(float, f)
SIMT_ROUNDED(double, d)

/* ---- Conversions ---- */

/* As on the card: out of range saturates, and NaN gives 0 from float to 32 bits, else the top bit alone. */
template <typename Integer, typename Real> inline Integer simt_saturate(Real x) {
    constexpr bool is_signed = (Integer)-1 < 0;
    constexpr unsigned long long top = 1ULL << (8 * sizeof(Integer) - 1);
    constexpr Integer lowest = is_signed ? (Integer)top : 0, highest = ~lowest;
    if (x != x)
        return sizeof(Real) == 4 && sizeof(Integer) == 4 ? 0 : (Integer)top;
    return x <= (Real)lowest ? lowest : x >= (Real)highest ? highest : (Integer)x;
}

#define SIMT_CONVERT(real, name, integer)                                                                              \
    inline integer __##real##2##name##_rn(real x) { return simt_saturate<integer>(rint(x)); }                          \
    inline integer __##real##2##name##_rz(real x) { return simt_saturate<integer>(x); }                                \
    inline integer __##real##2##name##_rd(real x) { return simt_saturate<integer>(floor(x)); }                         \
    inline integer __##real##2##name##_ru(real x) { return simt_saturate<integer>(ceil(x)); }                          \
    inline real __##name##2##real##_rn(integer x) { return (real)x; }
SIMT_CONVERT(float, int, int) SIMT_CONVERT(float, uint, unsigned)
SIMT_CONVERT(float, ll, long long) SIMT_CONVERT(float, ull, unsigned long long)
SIMT_CONVERT(double, int, int) SIMT_CONVERT(double, uint, unsigned)
SIMT_CONVERT(double, ll, long long) SIMT_CONVERT(double, ull, unsigned long long)
namespace simt_math {
inline long long llrint(double x) { return __double2ll_rn(x); }
inline long long llrintf(float x) { return __float2ll_rn(x); }
}
inline float __double2float_rn(double x) { return (float)x; }
inline float __double2float_ru(double x) { return (float)x < x ? nextafterf((float)x, __builtin_inff()) : (float)x; }
inline float __double2float_rd(double x) { return -__double2float_ru(-x); }

inline int __float_as_int(float x) { return simt_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return simt_bits<unsigned>(x); }
inline float __int_as_float(int x) { return simt_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return simt_bits<float>(x); }
inline long long __double_as_longlong(double x) { return simt_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return simt_bits<double>(x); }
inline int __double2loint(double x) { return simt_bits<int2>(x).x; }
inline int __double2hiint(double x) { return simt_bits<int2>(x).y; }
inline double __hiloint2double(int high, int low) { return simt_bits<double>(int2{low, high}); }

/* ---- Integers ---- */

namespace simt_math {
#define SIMT_ORDER(result, left, right)                                                                                \
    inline result min(left a, right b) { return (result)a < (result)b ? a : b; }                                       \
    inline result max(left a, right b) { return (result)a > (result)b ? a : b; }
#define SIMT_INTEGER(type)                                                                                             \
    SIMT_ORDER(type, type, type) SIMT_ORDER(unsigned type, unsigned type, unsigned type)                               \
    SIMT_ORDER(unsigned type, type, unsigned type) SIMT_ORDER(unsigned type, unsigned type, type)                      \
    inline type abs(type x) { return x < 0 ? 0 - (unsigned type)x : x; }
SIMT_INTEGER(int) SIMT_INTEGER(long) SIMT_INTEGER(long long)
inline long long llabs(long long x) { return abs(x); }
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline unsigned long long simt_join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return simt_join(low, high) << by % 32 >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return simt_join(low, high) >> by % 32; }
/* clang-format on */

inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned chosen = 0;
    for (int byte = 0; byte < 4; byte++)
        chosen |= (unsigned)(simt_join(low, high) >> 8 * (selector >> 4 * byte & 7) & 0xff) << 8 * byte;
    return chosen;
}
