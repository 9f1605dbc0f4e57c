/* Linked into every test program, in front of cmocka, for which a group without a test to run has passed. */
#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

__typeof__(cmocka_set_test_filter) __real_cmocka_set_test_filter, __wrap_cmocka_set_test_filter;
__typeof__(_cmocka_run_group_tests) __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;

static const char *filter = "*";

void __wrap_cmocka_set_test_filter(const char *pattern) {
    filter = pattern;
    __real_cmocka_set_test_filter(pattern);
}

int __wrap__cmocka_run_group_tests(const char *group, const struct CMUnitTest *const tests, const size_t count,
                                   CMFixtureFunction set_up, CMFixtureFunction tear_down) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(filter, tests[i].name, 0) == 0)
            return __real__cmocka_run_group_tests(group, tests, count, set_up, tear_down);
    fprintf(stderr, "no test of %s matches '%s'\n", group, filter);
    return 1;
}
