#include "engine/cpu/forces/fft.h"

#include "engine/cpu/vector_isa.h"
#include "physics/real.h"

hx_fft hx_fft_create(hx_build *build, int length) {
    const hx_fft fft = {length, HX_KEEP(build, length, double), HX_KEEP(build, length, double),
                        HX_KEEP(build, length, hx_fft_point), HX_KEEP(build, length, hx_fft_point)};
    for (int k = 0; k < length; k++) {
        fft.cosines[k] = cos(2 * HX_PI * k / length);
        fft.sines[k] = sin(2 * HX_PI * k / length);
    }
    return fft;
}

static int next_radix(int length) {
    if (length % 4 == 0)
        return 4;
    int radix = 2;
    while (length % radix != 0)
        radix++;
    return radix;
}

/* One of Stockham's stages. Before it, point k * radix * stride + q is frequency k of the `done` samples that start at
 * q and are radix * stride apart; after it, the same holds of `radix` times as many samples, `stride` apart. */
HX_INLINE void combine(const hx_fft *fft, int done, int radix, int sign) {
    const int stride = fft->length / (done * radix);
    for (int k = 0; k < done * radix; k++) {
        const hx_fft_point *sources = fft->points + (size_t)(k % done) * radix * stride;
        for (int q = 0; q < stride; q++) {
            hx_fft_point sum = sources[q];
            for (int j = 1, root = 0; j < radix; j++) {
                root += k * stride;
                root -= root >= fft->length ? fft->length : 0;
                const double cosine = fft->cosines[root], sine = sign * fft->sines[root];
                const hx_fft_point *source = &sources[j * stride + q];
#pragma omp simd
                for (int line = 0; line < HX_FFT_LINES; line++) {
                    sum.re[line] = sum.re[line] + cosine * source->re[line] - sine * source->im[line];
                    sum.im[line] = sum.im[line] + cosine * source->im[line] + sine * source->re[line];
                }
            }
            fft->spare[k * stride + q] = sum;
        }
    }
}

HX_VECTORISED(run_stage, (const hx_fft *fft, int done, int radix, int sign), (fft, done, radix, sign),
              combine(fft, done, radix, sign))

void hx_fft_run(hx_fft *fft, int sign) {
    for (int done = 1, radix; done < fft->length; done *= radix) {
        radix = next_radix(fft->length / done);
        run_stage(fft, done, radix, sign);
        hx_fft_point *results = fft->spare;
        fft->spare = fft->points;
        fft->points = results;
    }
}
