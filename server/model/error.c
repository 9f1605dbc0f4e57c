#include "model/error.h"

#include <stdarg.h>
#include <stdio.h>

/* How many bytes the UTF-8 character at `text` has, or 0 if it is malformed or a control code. */
static int character_size(const unsigned char *text) {
    const unsigned lead = text[0];
    if (lead < 0x80)
        return lead >= ' ' || lead == '\n' || lead == '\t';
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    const int size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    unsigned code = lead & (0x7FU >> size);
    for (int i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3F);
    }
    static const unsigned smallest[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
    return code >= smallest[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? size : 0;
}

/* Messages quote users' bytes and cut them short, yet must be text for MessagePack, JSON and terminals. */
static void make_printable(char *message) {
    while (*message) {
        const int size = character_size((const unsigned char *)message);
        if (size == 0)
            *message = '?';
        message += size ? size : 1;
    }
}

hx_status hx_fail(hx_error *error, hx_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    make_printable(error->message);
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
