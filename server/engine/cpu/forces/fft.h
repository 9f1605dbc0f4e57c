/* Discrete Fourier transforms of any length, of several lines at once. The cost for each point is the sum of the
 * length's prime factors. */
#ifndef HX_CPU_FORCES_FFT_H
#define HX_CPU_FORCES_FFT_H

#include "base/build.h"

enum { HX_FFT_LINES = 16 };

/* One point of each line. */
typedef struct {
    double re[HX_FFT_LINES];
    double im[HX_FFT_LINES];
} hx_fft_point;

typedef struct {
    int length;
    double *cosines, *sines; /* of 2 pi k / length */
    hx_fft_point *points;    /* [length]: the input, and then the output. A transform may move it. */
    hx_fft_point *spare;
} hx_fft;

hx_fft hx_fft_create(hx_build *build, int length);

/* Point k becomes the sum over j of point j times exp(sign * 2 pi i j k / length). */
void hx_fft_run(hx_fft *fft, int sign);

#endif
