/* Compiles a hot function once for each width of x86 vector, and runs the widest that the processor has. The variants
 * round differently, so a snapshot's tag names the one in use. */
#ifndef HX_ENGINE_CPU_VECTOR_ISA_H
#define HX_ENGINE_CPU_VECTOR_ISA_H

#define HX_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__

static inline int hx_vector_bits(void) {
    if (__builtin_cpu_supports("avx512dq"))
        return 512;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 256 : 128;
}

/* Defines `static void name parameters`, which runs `call`, a call of an HX_INLINE function. */
#define HX_VECTORISED(name, parameters, arguments, call)                                                               \
    __attribute__((target("avx512f,avx512dq,fma"))) static void name##_512 parameters {                                \
        (call);                                                                                                        \
    }                                                                                                                  \
    __attribute__((target("avx2,fma"))) static void name##_256 parameters {                                            \
        (call);                                                                                                        \
    }                                                                                                                  \
    static void name parameters {                                                                                      \
        const int bits = hx_vector_bits();                                                                             \
        if (bits == 512)                                                                                               \
            name##_512 arguments;                                                                                      \
        else if (bits == 256)                                                                                          \
            name##_256 arguments;                                                                                      \
        else                                                                                                           \
            (call);                                                                                                    \
    }

#else

static inline int hx_vector_bits(void) {
    return 128;
}

#define HX_VECTORISED(name, parameters, arguments, call)                                                               \
    static void name parameters {                                                                                      \
        (call);                                                                                                        \
    }

#endif
#endif
