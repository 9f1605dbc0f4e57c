/* libhrex: the C client of hrexd.
 *
 * A request is a name and named fields, as the protocol describes them. Build one with hrex_request_new and the
 * hrex_set functions, send it with hrex_call, and read the reply with hrex_get and the hrex_as functions. That reaches
 * every request, those of later servers too. The functions at the end are short cuts for driving replicas.
 *
 * Units are nm, ps, kJ/mol, K and bar. Arrays of vectors are [replica][atom][3]; a box is three row vectors. One thread
 * at a time uses a client; different clients are independent. Later releases only add to this header. */
#ifndef HREX_H
#define HREX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct hrex_client hrex_client;
typedef struct hrex_request hrex_request;
typedef struct hrex_value hrex_value;

typedef enum {
    HREX_OK = 0,

    /* The server's error codes. */
    HREX_BAD_REQUEST = 1,
    HREX_BAD_INPUT = 2,
    HREX_UNSUPPORTED = 3,
    HREX_LIMIT_EXCEEDED = 4,
    HREX_NOT_FOUND = 5,
    HREX_FORBIDDEN = 6,
    HREX_CONFLICT = 7,
    HREX_NO_DEVICE = 8,
    HREX_OUT_OF_MEMORY = 9,
    HREX_BLOWN_UP = 10,
    HREX_BOX_TOO_SMALL = 11,
    HREX_CONSTRAINTS_FAILED = 12,
    HREX_CANCELLED = 13,
    HREX_REPLICA_LOST = 14,
    HREX_DEVICE_FAILED = 15,
    HREX_STORAGE_FAILED = 16,
    HREX_INTERNAL = 17, /* also a code that this release does not know, or a reply that it cannot read */

    /* The library's own. After these two, the server may or may not have carried out the request. */
    HREX_UNREACHABLE = 100, /* no server answers, or the connection broke; the next call connects again */
    HREX_INTERRUPTED = 101,
} hrex_status;

/* The release of this library, such as "0.1.0". */
const char *hrex_version(void);

/* Such as "bad_input". */
const char *hrex_status_name(hrex_status status);

/* ---- Clients ---- */

enum { HREX_KEY_BYTES = 41 }; /* a CURVE key as text, with its terminating zero */

/* Start from HREX_OPTIONS, which sets `size`. Later releases add fields at the end, and zero is always the default. */
typedef struct {
    size_t size;
    const char *address;    /* ipc://PATH or tcp://HOST:PORT; NULL: the system daemon's socket */
    const char *server_key; /* tcp needs both keys */
    const char *secret_key;
    double connect_timeout; /* seconds; 0: ten */
    /* Asked several times a second while a call waits, and after each signal. True ends it with HREX_INTERRUPTED. */
    bool (*interrupted)(void *context);
    void *context;
} hrex_options;

#define HREX_OPTIONS                                                                                                   \
    { sizeof(hrex_options), NULL, NULL, NULL, 0, NULL, NULL }

/* Copies the options, which may be NULL. Even on failure it gives a client, which holds the message and must be
 * closed; that is NULL only if memory ran out. */
hrex_status hrex_connect(const hrex_options *options, hrex_client **client);

/* What the client made stays on the server, for its next connection. */
void hrex_close(hrex_client *client);

/* Why the last call that failed did so. Valid until the next call. */
const char *hrex_error(const hrex_client *client);

/* The field of the request that was at fault, or "". If there is one, the message starts with it and ": ". */
const char *hrex_error_field(const hrex_client *client);

/* The server's reply to `hello`: version, devices, capabilities and limits. Valid until the next request. */
const hrex_value *hrex_server(const hrex_client *client);

hrex_status hrex_keygen(char public_key[HREX_KEY_BYTES], char secret_key[HREX_KEY_BYTES]);

/* ---- Requests ---- */

/* Every request goes to hrex_call, which frees it and reports whatever failed before: nothing else needs checking. */
hrex_request *hrex_request_new(hrex_client *client, const char *op);

/* Each copies its value. A NULL pointer leaves the field out. */
void hrex_set_bool(hrex_request *request, const char *field, bool value);
void hrex_set_int(hrex_request *request, const char *field, int64_t value);
void hrex_set_real(hrex_request *request, const char *field, double value);
void hrex_set_text(hrex_request *request, const char *field, const char *text);
void hrex_set_ints(hrex_request *request, const char *field, const int64_t *values, size_t count);
void hrex_set_texts(hrex_request *request, const char *field, const char *const *texts, size_t count);
void hrex_set_named_reals(hrex_request *request, const char *field, const char *const *names, const double *values,
                          size_t count);

/* Fields that nest: what is set before the matching hrex_end goes inside. In a list, `field` is NULL. */
void hrex_begin_list(hrex_request *request, const char *field);
void hrex_begin_map(hrex_request *request, const char *field);
void hrex_end(hrex_request *request);

/* A file's content, or an array of numbers. One that does not fit a message is uploaded at once, in chunks. */
void hrex_set_data(hrex_request *request, const char *field, const void *data, size_t bytes);
void hrex_set_reals(hrex_request *request, const char *field, const double *values, size_t count);

/* Sends the request, frees it, and waits. `reply` may be NULL; else it gets a map to free, or NULL on failure. */
hrex_status hrex_call(hrex_request *request, hrex_value **reply);

/* ---- Replies ---- */

/* Frees a reply and all values in it. NULL is harmless. */
void hrex_reply_free(hrex_value *reply);

/* These take NULL, and give NULL for what is missing or nil, so look-ups can be chained. */
const hrex_value *hrex_get(const hrex_value *map, const char *key);
size_t hrex_count(const hrex_value *list_or_map);
const hrex_value *hrex_item(const hrex_value *list_or_map, size_t index);
const hrex_value *hrex_key(const hrex_value *map, size_t index);

/* Each gives the fallback for NULL, and for a value of another type. An integer is also a real. */
bool hrex_as_bool(const hrex_value *value, bool fallback);
int64_t hrex_as_int(const hrex_value *value, int64_t fallback);
double hrex_as_real(const hrex_value *value, double fallback);

/* Copies text, cut to fit and terminated; anything else gives "". It is safe to print: control characters and
 * bidirectional overrides become '?' or a space. Returns `out`. */
char *hrex_as_text(const hrex_value *value, char *out, size_t capacity);

/* The bytes of text or of a typed array, which are neither terminated nor aligned; else NULL and 0. */
const void *hrex_as_data(const hrex_value *value, size_t *bytes);

/* Copies a typed array, if it has exactly this size. */
bool hrex_copy_array(const hrex_value *value, void *out, size_t bytes);

/* The same for an array that may have come as a download, which this fetches and so uses up. */
hrex_status hrex_fetch_array(hrex_client *client, const hrex_value *value, void *out, size_t bytes);

/* ---- Short cuts. `replicas` are `count` ids from create_replicas. ---- */

enum { HREX_SYSTEM_ID_BYTES = 65 }; /* a SHA-256 in hexadecimal, with its terminating zero */

/* Makes a System resident, sending its XML only if the server lacks it. `reply`, unless NULL, gets its description. */
hrex_status hrex_load_system(hrex_client *client, const void *xml, size_t bytes, char system[HREX_SYSTEM_ID_BYTES],
                             hrex_value **reply);

/* To a tolerance of 10 kJ/mol/nm. */
hrex_status hrex_minimize(hrex_client *client, const int64_t *replicas, size_t count);

hrex_status hrex_step(hrex_client *client, const int64_t *replicas, size_t count, int64_t steps);

/* Each replica in its own state: energies[count] and, unless NULL, forces[count][atom_count][3]. */
hrex_status hrex_evaluate(hrex_client *client, const int64_t *replicas, size_t count, size_t atom_count,
                          double *energies, double *forces);

/* Each replica in each state of its ladder: reduced[count][state_count] is (U + pV) / kT, and may be infinite. */
hrex_status hrex_reduced_energies(hrex_client *client, const int64_t *replicas, size_t count, size_t state_count,
                                  double *reduced);

/* Moves each replica to a row of its ladder, scaling its velocities to the new temperature. */
hrex_status hrex_assign_states(hrex_client *client, const int64_t *replicas, size_t count, const int64_t *states);

hrex_status hrex_free_replicas(hrex_client *client, const int64_t *replicas, size_t count);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
