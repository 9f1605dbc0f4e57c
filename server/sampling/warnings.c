#include "sampling/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

hx_status hx_warnings_add(hx_warnings *warnings, hx_error *error, const char *format, ...) {
    char **grown = reallocarray(warnings->sentences, (size_t)warnings->count + 1, sizeof *grown);
    if (!grown)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a warning");
    warnings->sentences = grown;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&grown[warnings->count], format, arguments);
    va_end(arguments);
    if (length < 0)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a warning");
    warnings->count++;
    return HX_OK;
}

void hx_warnings_close(hx_warnings *warnings) {
    for (int i = 0; i < warnings->count; i++)
        free(warnings->sentences[i]);
    free(warnings->sentences);
    *warnings = (hx_warnings){0};
}
