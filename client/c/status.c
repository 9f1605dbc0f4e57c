#include "client.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const names[] = {
    [HREX_OK] = "ok",
    [HREX_BAD_REQUEST] = "bad_request",
    [HREX_BAD_INPUT] = "bad_input",
    [HREX_UNSUPPORTED] = "unsupported",
    [HREX_LIMIT_EXCEEDED] = "limit_exceeded",
    [HREX_NOT_FOUND] = "not_found",
    [HREX_FORBIDDEN] = "forbidden",
    [HREX_CONFLICT] = "conflict",
    [HREX_NO_DEVICE] = "no_device",
    [HREX_OUT_OF_MEMORY] = "out_of_memory",
    [HREX_BLOWN_UP] = "blown_up",
    [HREX_BOX_TOO_SMALL] = "box_too_small",
    [HREX_CONSTRAINTS_FAILED] = "constraints_failed",
    [HREX_CANCELLED] = "cancelled",
    [HREX_REPLICA_LOST] = "replica_lost",
    [HREX_DEVICE_FAILED] = "device_failed",
    [HREX_STORAGE_FAILED] = "storage_failed",
    [HREX_INTERNAL] = "internal",
    [HREX_UNREACHABLE] = "unreachable",
    [HREX_INTERRUPTED] = "interrupted",
};

const char *hrex_version(void) {
    return HREX_VERSION;
}

const char *hrex_status_name(hrex_status status) {
    return (size_t)status < sizeof names / sizeof *names && names[status] ? names[status] : "unknown";
}

hrex_status hx_status_from_code(const hx_value *code) {
    for (hrex_status status = HREX_BAD_REQUEST; status < HREX_UNREACHABLE; status++)
        if (names[status] && hx_text_equals(code, names[status]))
            return status;
    return HREX_INTERNAL;
}

hrex_status hx_client_fail(hrex_client *client, hrex_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(client->error, sizeof client->error, format, arguments);
    va_end(arguments);
    client->error_field[0] = '\0';
    return status;
}

void hx_client_blame(hrex_client *client, const char *field) {
    const hrex_client before = *client;
    const size_t skipped = before.error_field[0] ? strlen(before.error_field) + strlen(": ") : 0;
    hx_client_fail(client, HREX_OK, "%s: %s", field, before.error + strnlen(before.error, skipped));
    snprintf(client->error_field, sizeof client->error_field, "%s", field);
}

const char *hrex_error_field(const hrex_client *client) {
    return client ? client->error_field : "";
}

const char *hrex_error(const hrex_client *client) {
    return client ? client->error : "out of memory";
}
