/* The table of requests and their fields, and the envelope of every message. */
#ifndef HX_PROTO_REQUESTS_H
#define HX_PROTO_REQUESTS_H

#include "proto/codec.h"

enum {
    HX_PROTOCOL_VERSION = 1,
    HX_NAME_BYTES = 256,         /* holds any field of type `name`, terminated */
    HX_REQUEST_VALUES = 1 << 20, /* the most MessagePack values in a request */
    HX_CHUNK_BYTES = 4 << 20,    /* a good size for a piece of an upload */
};

#define HX_STANDARD_ADDRESS "ipc:///run/hrexd/socket"

typedef enum {
    HX_OP_HELLO,
    HX_OP_STATUS,
    HX_OP_UPLOAD,
    HX_OP_LOAD_SYSTEM,
    HX_OP_FREE_SYSTEM,
    HX_OP_DEFINE_STATES,
    HX_OP_FREE_STATES,
    HX_OP_RESIDENT,
    HX_OP_CREATE_REPLICAS,
    HX_OP_READ_REPLICAS,
    HX_OP_WRITE_REPLICAS,
    HX_OP_FREE_REPLICAS,
    HX_OP_EVALUATE,
    HX_OP_ENERGY_MATRIX,
    HX_OP_STEP,
    HX_OP_MINIMIZE,
    HX_OP_EXCHANGE,
    HX_OP_SUBMIT,
    HX_OP_WATCH,
    HX_OP_JOBS,
    HX_OP_RESULT,
    HX_OP_FETCH_SAMPLES,
    HX_OP_FETCH_FRAMES,
    HX_OP_FETCH_LAST,
    HX_OP_FETCH_INPUT,
    HX_OP_CANCEL,
    HX_OP_PAUSE,
    HX_OP_RESUME,
    HX_OP_EXTEND,
    HX_OP_DELETE,
    HX_OP_USAGE,
    HX_OP_PROFILE,
    HX_OP_READ_PARAMETERS,
    HX_OP_EVALUATE_FRAMES,
    HX_OP_STEP_LOCAL,
    HX_OP_EXCHANGE_WATER,
    HX_OP_ADD_VELOCITY_FORCE,
    HX_OP_NEIGHBOURS,
    HX_OP_CLUSTERS,
    HX_OP_DOWNLOAD,
    HX_OP_CHOOSE_LADDER,
    HX_OP_STOP,
    HX_OP_SURFACE,
    HX_OP_COUNT,
} hx_op;

typedef enum {
    HX_FIELD_BOOL,
    HX_FIELD_INT, /* 0 to 2^63 - 1 */
    HX_FIELD_REAL,
    HX_FIELD_NAME,
    HX_FIELD_INTS,
    HX_FIELD_QUADRUPLES,
    HX_FIELD_NAMES,
    HX_FIELD_REALS_BY_NAME,
    HX_FIELD_DATA,    /* str, bin, or {"upload": id} */
    HX_FIELD_F64,     /* bin, or {"upload": id} */
    HX_FIELD_NUMBERS, /* the same, of a type that depends on the field */
    HX_FIELD_STR,     /* UTF-8 without a NUL */
    HX_FIELD_VECTOR,  /* three of those, or nil in place of any */
    HX_FIELD_MAPS,
} hx_field_type;

typedef struct hx_field {
    const char *name;
    hx_field_type type;
    bool required;
    const struct hx_field *members; /* of each of its maps; they hold no maps themselves */
} hx_field;

typedef struct {
    const char *name;
    const hx_field *fields; /* ends with a NULL name */
} hx_request_type;

extern const hx_request_type hx_request_types[HX_OP_COUNT];

typedef struct {
    const char *field;  /* or NULL */
    char problem[1024]; /* says what would work */
} hx_request_fault;

/* Finds the request's op, and checks its fields against the table. */
bool hx_request_check(const hx_value *request, hx_op *op, hx_request_fault *fault);

/* Each initialises the writer and writes the envelope; the fields follow. A negative id is written as nil. */
void hx_request_begin(hx_writer *writer, hx_op op, int64_t id);
void hx_reply_begin(hx_writer *writer, int64_t id);
/* `field` may be NULL, and `frame` negative, if none is at fault. */
void hx_reply_error(hx_writer *writer, int64_t id, const char *code, const char *message, const char *field,
                    int64_t frame);

#endif
