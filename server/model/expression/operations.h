/* The operations that expressions are made of: each one's name, meaning and printed form. */
#ifndef HX_MODEL_EXPRESSION_OPERATIONS_H
#define HX_MODEL_EXPRESSION_OPERATIONS_H

#include <float.h>
#include <math.h>
#include <stdint.h>

typedef enum {
    /* Leaves. */
    HX_OP_CONSTANT,
    HX_OP_MEASURE,
    HX_OP_PARAMETER,
    HX_OP_GLOBAL,
    HX_OP_NAME, /* a name that means nothing here: an error, unless the energy does not depend on it */

    /* What the parser makes. Subtraction, division and roots are sums, products and powers. */
    HX_OP_ADD,
    HX_OP_MULTIPLY,
    HX_OP_POWER,
    HX_OP_EXP,
    HX_OP_LOG,
    HX_OP_SIN,
    HX_OP_COS,
    HX_OP_TAN,
    HX_OP_ASIN,
    HX_OP_ACOS,
    HX_OP_ATAN,
    HX_OP_ATAN2,
    HX_OP_SINH,
    HX_OP_COSH,
    HX_OP_TANH,
    HX_OP_ERF,
    HX_OP_ERFC,
    HX_OP_STEP,
    HX_OP_DELTA,
    HX_OP_MIN,
    HX_OP_MAX,
    HX_OP_ABS,
    HX_OP_FLOOR,
    HX_OP_CEIL,
    HX_OP_SELECT,
    HX_OP_LOOKUP, /* of an index, a constant start within the tables, and a constant last index */

    /* What lowering adds. */
    HX_OP_NEGATE,
    HX_OP_SUBTRACT,
    HX_OP_RECIPROCAL,
    HX_OP_DIVIDE,
    HX_OP_SQRT,
    HX_OP_RSQRT,
    HX_OP_CBRT,
    HX_OP_MULTIPLY_ADD,      /* a * b + c */
    HX_OP_MULTIPLY_SUBTRACT, /* a * b - c */
    HX_OP_SUBTRACT_PRODUCT,  /* c - a * b */
    HX_OP_SELECT_BY_SIGN,    /* select(step(a), b, c) */
    HX_OP_LIKELY_POWER,      /* a ^ b, which is d if b is the constant c but for rounding */
    HX_OP_COUNT,
} hx_op;

enum { HX_MAX_OPERANDS = 4 };

typedef struct {
    int operand_count;
    const char *name; /* of its function in the expression language, or NULL */
    const char *code; /* $0 to $3 stand for operands, and #0 to #3 for whole constants */
} hx_operation;

extern const hx_operation hx_operations[HX_OP_COUNT];

/* Applies an operation that is not a leaf. It ignores the operands that it does not take. */
static inline __attribute__((always_inline)) double hx_op_apply(hx_op op, double a, double b, double c, double d,
                                                                const double *tables) {
    switch (op) {
        // clang-format off
    case HX_OP_ADD: return a + b;
    case HX_OP_MULTIPLY: return a * b;
    case HX_OP_POWER: return pow(a, b);
    case HX_OP_EXP: return exp(a);
    case HX_OP_LOG: return log(a);
    case HX_OP_SIN: return sin(a);
    case HX_OP_COS: return cos(a);
    case HX_OP_TAN: return tan(a);
    case HX_OP_ASIN: return asin(a);
    case HX_OP_ACOS: return acos(a);
    case HX_OP_ATAN: return atan(a);
    case HX_OP_ATAN2: return atan2(a, b);
    case HX_OP_SINH: return sinh(a);
    case HX_OP_COSH: return cosh(a);
    case HX_OP_TANH: return tanh(a);
    case HX_OP_ERF: return erf(a);
    case HX_OP_ERFC: return erfc(a);
    case HX_OP_STEP: return a >= 0 ? 1 : 0;
    case HX_OP_DELTA: return a == 0 ? 1 : 0;
    case HX_OP_MIN: return a < b ? a : b;
    case HX_OP_MAX: return a > b ? a : b;
    case HX_OP_ABS: return fabs(a);
    case HX_OP_FLOOR: return floor(a);
    case HX_OP_CEIL: return ceil(a);
    case HX_OP_SELECT: return a != 0 ? b : c;
    case HX_OP_LOOKUP: return tables[(int64_t)(b + (a > 0 ? (a < c ? a : c) : 0))];
    case HX_OP_NEGATE: return -a;
    case HX_OP_SUBTRACT: return a - b;
    case HX_OP_RECIPROCAL: return 1 / a;
    case HX_OP_DIVIDE: return a / b;
    case HX_OP_SQRT: return sqrt(a);
    case HX_OP_RSQRT: return 1 / sqrt(a);
    case HX_OP_CBRT: return cbrt(a);
    case HX_OP_MULTIPLY_ADD: return a * b + c;
    case HX_OP_MULTIPLY_SUBTRACT: return a * b - c;
    case HX_OP_SUBTRACT_PRODUCT: return c - a * b;
    case HX_OP_SELECT_BY_SIGN: return a >= 0 ? b : c;
    case HX_OP_LIKELY_POWER: return fabs(b - c) <= 4 * DBL_EPSILON * fabs(c) ? d : pow(a, b);
    default: __builtin_unreachable();
        // clang-format on
    }
}

#endif
