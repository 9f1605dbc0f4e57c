#include "model/error.h"

#include <stdarg.h>
#include <stdio.h>

hx_status hx_fail(hx_error *error, hx_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return status;
}

hx_status hx_error_prefix(hx_error *error, const char *format, ...) {
    const hx_error cause = *error;
    char context[HX_ERROR_MESSAGE_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return hx_fail(error, cause.status, "%s: %s", context, cause.message);
}

const char *hx_status_name(hx_status status) {
    static const char *const names[] = {
        [HX_OK] = "ok",
        [HX_BAD_REQUEST] = "bad_request",
        [HX_BAD_INPUT] = "bad_input",
        [HX_UNSUPPORTED] = "unsupported",
        [HX_LIMIT_EXCEEDED] = "limit_exceeded",
        [HX_NOT_FOUND] = "not_found",
        [HX_FORBIDDEN] = "forbidden",
        [HX_CONFLICT] = "conflict",
        [HX_NO_DEVICE] = "no_device",
        [HX_OUT_OF_MEMORY] = "out_of_memory",
        [HX_BLOWN_UP] = "blown_up",
        [HX_BOX_TOO_SMALL] = "box_too_small",
        [HX_CONSTRAINTS_FAILED] = "constraints_failed",
        [HX_CANCELLED] = "cancelled",
        [HX_REPLICA_LOST] = "replica_lost",
        [HX_DEVICE_FAILED] = "device_failed",
        [HX_STORAGE_FAILED] = "storage_failed",
        [HX_INTERNAL] = "internal",
    };
    return names[status];
}
