/* Counter-based random numbers: Philox4x32-10 (Salmon and others, SC11, 2011). A draw is a function of the seed and of
 * what it is for, so it needs no state and does not depend on the order of work. */
#ifndef HX_PHYSICS_RANDOM_H
#define HX_PHYSICS_RANDOM_H

#include "physics/real.h"

/* Below 32. The numbers are part of what a seed means: never reuse one. */
enum {
    HX_RANDOM_THERMOSTAT = 0,
    HX_RANDOM_BAROSTAT = 1,
    HX_RANDOM_VELOCITIES = 2,
    HX_RANDOM_EXCHANGE = 3,
    HX_RANDOM_MINIMIZER = 4,
    HX_RANDOM_PAIR_FORCE = 5,
    HX_RANDOM_BODY_FORCE = 6,
    HX_RANDOM_LOCAL_REFERENCE = 8,
    HX_RANDOM_LOCAL_SELECTION = 9,
    HX_RANDOM_WATER = 10,
    HX_RANDOM_FLIP = 16,
};

typedef struct {
    uint32_t x, y, z, w;
} hx_random_block;

HX_FN hx_random_block hx_philox(hx_random_block counter, uint64_t key) {
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
    HX_UNROLL
    for (int pass = 0; pass < 10; pass++) {
        const uint64_t first = (uint64_t)0xD2511F53U * counter.x;
        const uint64_t second = (uint64_t)0xCD9E8D57U * counter.z;
        const hx_random_block next = {(uint32_t)(second >> 32) ^ counter.y ^ key_low, (uint32_t)second,
                                      (uint32_t)(first >> 32) ^ counter.w ^ key_high, (uint32_t)first};
        counter = next;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    return counter;
}

/* Distinct arguments give distinct counters while the step is below 2^43 and the retry below 2^16. */
HX_FN hx_random_block hx_random(uint64_t seed, uint32_t stream, int64_t step, uint32_t atom, uint32_t purpose,
                                uint32_t retry) {
    const uint32_t step_high = (uint32_t)((uint64_t)step >> 32) & 0x7FFU;
    const hx_random_block counter = {atom, (uint32_t)step, stream, retry << 16 | purpose << 11 | step_high};
    return hx_philox(counter, seed);
}

/* What all the draws of one move share. */
typedef struct {
    uint64_t seed;
    int64_t step;
    uint32_t stream, retry;
} hx_random_key;

HX_FN hx_random_block hx_random_keyed(hx_random_key key, uint32_t atom, uint32_t purpose) {
    return hx_random(key.seed, key.stream, key.step, atom, purpose, key.retry);
}

/* In (0, 1). It takes 23 bits, so that float and double give exactly the same number. */
HX_FN real hx_uniform(uint32_t bits) {
    return hx_fma((real)(bits >> 9), (real)(1.0 / 8388608), (real)(0.5 / 8388608));
}

/* In (0, 1), from all 32 bits: for Monte Carlo decisions. */
HX_FN double hx_uniform_double(uint32_t bits) {
    return ((double)bits + 0.5) * (1.0 / 4294967296.0);
}

/* Three independent standard normal numbers, by Box and Muller's method; none exceeds 5.8 in size. */
HX_FN real3 hx_gaussian3(hx_random_block block) {
    const real first_radius = hx_sqrt(-2 * hx_log(hx_uniform(block.x)));
    const real second_radius = hx_sqrt(-2 * hx_log(hx_uniform(block.z)));
    const real first_angle = (hx_uniform(block.y) - (real)0.5) * (real)(2 * HX_PI);
    const real second_angle = (hx_uniform(block.w) - (real)0.5) * (real)(2 * HX_PI);
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    /* Within [-pi, pi] the hardware's sine and cosine are good to 5e-7. */
    return hx_real3(first_radius * __cosf(first_angle), first_radius * __sinf(first_angle),
                    second_radius * __cosf(second_angle));
#else
    return hx_real3(first_radius * hx_cos(first_angle), first_radius * hx_sin(first_angle),
                    second_radius * hx_cos(second_angle));
#endif
}

#endif
