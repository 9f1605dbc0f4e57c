/* Reads and writes the messages of proto/README.md, for both ends. */
#ifndef HX_PROTO_CODEC_H
#define HX_PROTO_CODEC_H

#include <msgpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Typed arrays are copied as they lie in memory, and the protocol is little-endian."
#endif

/* ---- Reading ---- */

typedef msgpack_object hx_value;

/* Not terminated, and not aligned: copy numbers out with memcpy. */
typedef struct {
    const char *data;
    size_t size;
} hx_bytes;

typedef struct {
    hx_value root; /* a map */
    msgpack_zone *zone;
    size_t value_count; /* each takes an hx_value in the zone */
} hx_message;

/* Returns NULL, or why the bytes are not one map of at most `max_values` values. Strings and arrays point into `data`,
 * which must outlive the message. Close the message either way. */
const char *hx_message_decode(hx_message *message, const void *data, size_t size, size_t max_values);
void hx_message_close(hx_message *message);

/* NULL if the key is missing or nil, or if `map` is NULL or no map: so lookups can be chained. */
const hx_value *hx_find(const hx_value *map, const char *key);

/* Each gives the fallback, or nothing, for NULL and for a value of another type. An integer is also a real. */
bool hx_as_bool(const hx_value *value, bool fallback);
int64_t hx_as_int(const hx_value *value, int64_t fallback);
double hx_as_real(const hx_value *value, double fallback);
hx_bytes hx_as_bytes(const hx_value *value); /* of a str or bin */
size_t hx_list_size(const hx_value *list);
const hx_value *hx_list_item(const hx_value *list, size_t index);

bool hx_text_equals(const hx_value *value, const char *text);
bool hx_list_has_text(const hx_value *list, const char *text);

/* Copies a str, terminated and cut to fit; anything else gives "". Returns `out`. */
char *hx_copy_text(const hx_value *value, char *out, size_t capacity);

/* Copies a bin, if it has exactly this size. */
bool hx_copy_array(const hx_value *value, void *out, size_t size);

/* ---- Writing ---- */

enum { HX_MAX_DEPTH = 16 };

/* A message being written. `key` names an entry of the innermost map, and is NULL inside a list. Failure is sticky, so
 * only hx_writer_finish needs checking. */
typedef struct {
    char *data; /* from malloc; a caller that takes it sets this to NULL */
    size_t size;
    size_t capacity;
    bool failed;
    bool keeps_text_printable; /* as a reply does, whose text may be another user's */
    int depth;
    struct {
        size_t offset;
        uint32_t count;
    } open[HX_MAX_DEPTH];
} hx_writer;

/* Opens the outermost map. */
void hx_writer_init(hx_writer *writer);

/* Ends all that is open. False if memory ran out. */
bool hx_writer_finish(hx_writer *writer);
void hx_writer_close(hx_writer *writer);

void hx_begin_map(hx_writer *writer, const char *key);
void hx_begin_list(hx_writer *writer, const char *key);
void hx_end(hx_writer *writer);

void hx_put_nil(hx_writer *writer, const char *key);
void hx_put_bool(hx_writer *writer, const char *key, bool value);
void hx_put_int(hx_writer *writer, const char *key, int64_t value);
void hx_put_real(hx_writer *writer, const char *key, double value);

/* NULL is written as nil, and a byte that is not UTF-8 as '?'; and see keeps_text_printable. */
void hx_put_text(hx_writer *writer, const char *key, const char *text);
void hx_put_bin(hx_writer *writer, const char *key, const void *data, size_t size);
void hx_put_value(hx_writer *writer, const char *key, const hx_value *value);

/* A bin in parts, which must add up to its size. */
void hx_begin_bin(hx_writer *writer, const char *key, size_t size);
void hx_put_bin_part(hx_writer *writer, const void *data, size_t size);

/* A bin of zeros, for the caller to fill before it writes anything more. NULL if memory ran out. */
void *hx_put_blank_bin(hx_writer *writer, const char *key, size_t size);

#endif
