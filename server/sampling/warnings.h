/* Sentences that a run has for its user. They are stored with its output, and its result lists each distinct one once,
 * so a run may repeat one after a resume. */
#ifndef HX_SAMPLING_WARNINGS_H
#define HX_SAMPLING_WARNINGS_H

#include "base/error.h"

/* All zero is an empty list. */
typedef struct {
    int count;
    char **sentences;
} hx_warnings;

hx_status hx_warnings_add(hx_warnings *warnings, hx_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void hx_warnings_close(hx_warnings *warnings);

#endif
