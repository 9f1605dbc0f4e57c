#ifndef HX_TESTS_SAMPLING_CHECK_H
#define HX_TESTS_SAMPLING_CHECK_H

#include "base/error.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* `call` must take `&error`. */
#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        hx_error error;                                                                                                \
        if ((call) != HX_OK)                                                                                           \
            fail_msg("%s", error.message);                                                                             \
    } while (0)

#define assert_near(found, expected, tolerance)                                                                        \
    do {                                                                                                               \
        if (!(fabs((found) - (expected)) <= (tolerance)))                                                              \
            fail_msg("%s is %.10g, not %.10g +- %.3g", #found, (double)(found), (double)(expected),                    \
                     (double)(tolerance));                                                                             \
    } while (0)

#endif
