/* How every part of the server reports failure: a stable code, a sentence for the user, and the field at fault.
 * The sentence is only for people: code decides by the other members. */
#ifndef HX_BASE_ERROR_H
#define HX_BASE_ERROR_H

#include <stdbool.h>
#include <stdint.h>

/* Clients see these by name (hx_status_name), so a name never changes once released. */
typedef enum {
    HX_OK = 0,
    HX_BAD_REQUEST,        /* a malformed message, or a field of the wrong type or range */
    HX_BAD_INPUT,          /* a System, State, ladder or array that is wrong */
    HX_UNSUPPORTED,        /* valid input that asks for something hrexd lacks */
    HX_LIMIT_EXCEEDED,     /* input past a stated limit */
    HX_NOT_FOUND,          /* no such system, ladder, replica or job */
    HX_FORBIDDEN,          /* it belongs to another user */
    HX_CONFLICT,           /* not possible in the object's present condition */
    HX_NO_DEVICE,          /* the server lacks the device or precision asked for */
    HX_OUT_OF_MEMORY,      /* on the host or on the device */
    HX_BLOWN_UP,           /* a replica's positions, forces or energy left the finite range */
    HX_BOX_TOO_SMALL,      /* a box is, or would become, narrower than twice the cutoff */
    HX_CONSTRAINTS_FAILED, /* the constraint solver did not converge */
    HX_CANCELLED,
    HX_REPLICA_LOST,  /* the replica did not survive a restart of the daemon */
    HX_DEVICE_FAILED, /* CUDA has poisoned the process: nothing more runs on the card until it restarts */
    HX_STORAGE_FAILED,
    HX_DAMAGED, /* stored bytes fail their checksum, so trying again cannot help; clients see storage_failed */
    HX_INTERNAL,
} hx_status;

enum { HX_ERROR_MESSAGE_BYTES = 1024, HX_ERROR_FIELD_BYTES = 64 };

typedef struct {
    hx_status status;
    char message[HX_ERROR_MESSAGE_BYTES];
    char field[HX_ERROR_FIELD_BYTES]; /* the request's field at fault, or "" */
    bool has_frame;
    int64_t frame; /* which of the field's frames is at fault */
} hx_error;

/* Fills `error` and returns `status`, so that a failure is one statement. */
hx_status hx_fail(hx_error *error, hx_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* The same, for a fault in one field of a request. The message starts with "<field>: ". */
hx_status hx_fail_field(hx_error *error, hx_status status, const char *field, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* These assign an existing error to a field, and return its status. They put "<field>: ", "<field>: <part>: " or
 * "<field>: frame <frame>: " before the message. */
hx_status hx_error_blame(hx_error *error, const char *field);
hx_status hx_error_blame_part(hx_error *error, const char *field, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
hx_status hx_error_blame_frame(hx_error *error, const char *field, int64_t frame);

/* Puts "<context>: " before the message, and returns the error's status. The error then has no field. */
hx_status hx_error_prefix(hx_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

const char *hx_status_name(hx_status status);

/* Returns from the calling function unless `call` gives HX_OK. */
#define HX_TRY(call)                                                                                                   \
    do {                                                                                                               \
        const hx_status tried_status = (call);                                                                         \
        if (tried_status != HX_OK)                                                                                     \
            return tried_status;                                                                                       \
    } while (0)

#endif
