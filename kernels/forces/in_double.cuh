/* The names that a printed formula uses (hx_formula_print), for one that must be in double in either precision. */
#ifndef HX_FORCES_IN_DOUBLE_CUH
#define HX_FORCES_IN_DOUBLE_CUH

#include "physics/real.h"

namespace in_double {

typedef double real;

/* An array of the kernels' own reals, read as doubles. */
template <typename Array> struct widened {
    Array values;
    __device__ __forceinline__ real operator[](int index) const { return values[index]; }
};

/* clang-format off */
#define HX_UNARY(name) HX_FN real hx_##name(real x) { return name(x); }
HX_UNARY(sqrt) HX_UNARY(rsqrt) HX_UNARY(cbrt) HX_UNARY(exp) HX_UNARY(log) HX_UNARY(erf) HX_UNARY(erfc)
HX_UNARY(sin) HX_UNARY(cos) HX_UNARY(tan) HX_UNARY(asin) HX_UNARY(acos) HX_UNARY(atan)
HX_UNARY(sinh) HX_UNARY(cosh) HX_UNARY(tanh) HX_UNARY(floor) HX_UNARY(ceil)
#undef HX_UNARY

HX_FN real hx_abs(real x) { return fabs(x); }
HX_FN real hx_div(real a, real b) { return a / b; }
HX_FN real hx_min(real a, real b) { return fmin(a, b); }
HX_FN real hx_max(real a, real b) { return fmax(a, b); }
HX_FN real hx_pow(real base, real exponent) { return pow(base, exponent); }
HX_FN real hx_atan2(real y, real x) { return atan2(y, x); }
HX_FN real hx_fma(real a, real b, real c) { return fma(a, b, c); }
/* clang-format on */

} // namespace in_double

#endif
