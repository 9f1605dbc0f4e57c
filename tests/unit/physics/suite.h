/* The tests of kernels/physics, which are built once in float and once in double. */
#ifndef HX_TESTS_PHYSICS_SUITE_H
#define HX_TESTS_PHYSICS_SUITE_H

#include "physics/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_near(found, expected, allowed)                                                                          \
    do {                                                                                                               \
        const double found_value = (found), expected_value = (expected);                                               \
        if (!(fabs(found_value - expected_value) <= (allowed)))                                                        \
            fail_msg("%s is %.17g, not within %.3g of %.17g", #found, found_value, (double)(allowed), expected_value); \
    } while (0)

#define assert_near3(found, expected, allowed) assert_near(hx_sqrt(hx_norm2(hx_sub(found, expected))), 0, allowed)

/* The next of a fixed sequence of Gaussian vectors. */
real3 next_vector(real width);

int run_geometry_tests(void);
int run_pair_tests(void);
int run_constraint_tests(void);
int run_random_tests(void);
int run_control_tests(void);

#endif
