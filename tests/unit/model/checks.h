#ifndef HX_TESTS_MODEL_CHECKS_H
#define HX_TESTS_MODEL_CHECKS_H

#include "samples.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **unused)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* The tolerance is relative, or absolute below 1. */
static inline void check_near(double found, double expected, double tolerance, const char *what) {
    if (!(fabs(found - expected) <= tolerance * fmax(1, fabs(expected))))
        fail_msg("%s: %.17g, not %.17g", what, found, expected);
}

static inline void check_failure(hx_status status, const hx_error *error, hx_status expected, const char *words) {
    if (status != expected || !strstr(error->message, words))
        fail_msg("expected %s with \"%s\", but got %s: %s", hx_status_name(expected), words, hx_status_name(status),
                 status == HX_OK ? "" : error->message);
}

static inline void check_refused(const char *xml, hx_status expected, const char *words) {
    hx_system *system;
    hx_error error;
    check_failure(hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &system, &error), &error, expected,
                  words);
    assert_null(system);
}

#endif
