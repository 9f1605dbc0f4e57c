#include "base/error.h"

#include "proto/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* U+0000 to U+001F but for newline and tab, and U+0080 to U+009F. */
static bool is_control_code(const unsigned char *text) {
    return (text[0] < ' ' && text[0] != '\n' && text[0] != '\t') || (text[0] == 0xC2 && text[1] < 0xA0);
}

/* Messages quote users' bytes and cut them short, yet must be text for MessagePack, JSON and terminals. */
static void make_printable(char *message) {
    unsigned char *text = (unsigned char *)message;
    const unsigned char *end = text + strlen(message);
    while (text < end) {
        const size_t size = is_control_code(text) ? 0 : hx_utf8_character_size(text, (size_t)(end - text));
        if (size == 0)
            *text = '?';
        text += size ? size : 1;
    }
}

hx_status hx_fail(hx_error *error, hx_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    make_printable(error->message);
    error->status = status;
    error->field[0] = '\0';
    error->has_frame = false;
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

hx_status hx_error_blame(hx_error *error, const char *field) {
    hx_error_prefix(error, "%s", field);
    snprintf(error->field, sizeof error->field, "%s", field);
    return error->status;
}

hx_status hx_error_blame_part(hx_error *error, const char *field, const char *format, ...) {
    char part[HX_ERROR_MESSAGE_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    hx_error_prefix(error, "%s", part);
    return hx_error_blame(error, field);
}

hx_status hx_error_blame_frame(hx_error *error, const char *field, int64_t frame) {
    hx_error_blame_part(error, field, "frame %" PRId64, frame);
    error->has_frame = true;
    error->frame = frame;
    return error->status;
}

hx_status hx_fail_field(hx_error *error, hx_status status, const char *field, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    hx_error_blame(error, field);
    return status;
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
        [HX_DAMAGED] = "storage_failed",
        [HX_INTERNAL] = "internal",
    };
    return names[status];
}
