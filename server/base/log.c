#include "base/log.h"

#include "proto/text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static bool quiet;

void hx_log_quietly(void) {
    quiet = true;
}

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments) {
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    hx_text_make_printable(line);
    fprintf(stderr, "hrexd: %s\n", line);
}

void hx_log(const char *format, ...) {
    if (quiet)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void hx_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}
