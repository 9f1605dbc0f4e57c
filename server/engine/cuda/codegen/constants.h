/* Prints a System's numbers as constants of its kernels. */
#ifndef HX_CUDA_CODEGEN_CONSTANTS_H
#define HX_CUDA_CODEGEN_CONSTANTS_H

#include <stdio.h>

typedef struct {
    const char *name;
    long long value;
} hx_constant;

void hx_print_constants(const char *type, const hx_constant *constants, size_t count, FILE *out);

/* HX_PRINT_CONSTANTS("int", out, {"ATOMS", 3}, {"FORCES", 2}) */
#define HX_PRINT_CONSTANTS(type, out, ...)                                                                             \
    hx_print_constants(type, (const hx_constant[]){__VA_ARGS__},                                                       \
                       sizeof((const hx_constant[]){__VA_ARGS__}) / sizeof(hx_constant), out)

void hx_print_number(const char *type, const char *name, double value, FILE *out);

#endif
