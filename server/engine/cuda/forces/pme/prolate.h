/* The first prolate spheroidal wave function, psi. Of all functions that vanish outside [-1, 1], it has the most of its
 * spectrum within a given bandwidth, and there its Fourier transform is psi again. */
#ifndef HX_CUDA_FORCES_PME_PROLATE_H
#define HX_CUDA_FORCES_PME_PROLATE_H

enum { HX_PROLATE_TERMS = 24 };

/* The coefficients of the even Legendre polynomials, scaled so that psi(0) = 1. */
typedef struct {
    double series[HX_PROLATE_TERMS];
} hx_prolate;

/* For bandwidths up to 20. */
hx_prolate hx_prolate_make(double bandwidth);

double hx_prolate_value(const hx_prolate *psi, double x);

/* From 0 to x. */
double hx_prolate_integral(const hx_prolate *psi, double x);

#endif
