/* What the printed structs of CustomGBForces (custom_gb.cu) need. */
#ifndef HX_FORCES_CUSTOM_GB_FORMULAS_CUH
#define HX_FORCES_CUSTOM_GB_FORMULAS_CUH

#include "forces/gb_passes.cuh"

/* A pass derives from this, so that in its formulas these two hide the library's, which take ten times as long. */
struct with_quick_functions {
    HX_FN real hx_log(real x) { return quick_log(x); }
    HX_FN real hx_exp(real x) { return quick_exp(x); }
};

template <typename... Forces> struct custom_gb_list {};

#endif
