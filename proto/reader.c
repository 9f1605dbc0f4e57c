#include "proto/codec.h"

#include <string.h>

/* How a value goes on after its first byte: a big-endian length, then bytes or further values. */
typedef struct {
    uint8_t length_bytes;
    uint8_t fixed_bytes;
    uint8_t values_per_unit; /* 0: the length counts bytes */
} layout;

/* For the first bytes 0xc0 to 0xdf. */
static const layout layouts[32] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             /* nil, unused, false, true */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

/* Steps over one value's own bytes, and says how many values it holds. False if the data ends first. */
static bool skip_value(const uint8_t *data, size_t size, size_t *offset, uint64_t *children) {
    if (*offset >= size)
        return false;
    const uint8_t first = data[(*offset)++];
    layout shape = {0};
    uint64_t length = 0;
    if (first >= 0xc0 && first <= 0xdf) {
        shape = layouts[first - 0xc0];
    } else if (first >= 0xa0 && first <= 0xbf) {
        length = first & 0x1f;
    } else if (first >= 0x80 && first <= 0x9f) {
        length = first & 0x0f;
        shape.values_per_unit = first < 0x90 ? 2 : 1;
    }
    if (shape.length_bytes > size - *offset)
        return false;
    for (int i = 0; i < shape.length_bytes; i++)
        length = length << 8 | data[(*offset)++];
    *children = length * shape.values_per_unit;
    const uint64_t bytes = shape.fixed_bytes + (shape.values_per_unit ? 0 : length);
    if (bytes > size - *offset)
        return false;
    *offset += bytes;
    return true;
}

/* msgpack-c allocates what a header claims, so the claims are checked before it sees them. */
static const char *check_structure(const uint8_t *data, size_t size, size_t max_values, size_t *value_count) {
    uint64_t unread[HX_MAX_DEPTH + 1] = {1};
    uint64_t values = 1;
    size_t offset = 0;
    for (int depth = 0; depth >= 0;) {
        uint64_t children = 0;
        if (!skip_value(data, size, &offset, &children) || children > size - offset)
            return "it is cut short";
        unread[depth]--;
        values += children;
        if (values > max_values)
            return "it has too many values; send numbers as bin";
        if (children > 0 && depth == HX_MAX_DEPTH)
            return "it is nested too deeply";
        if (children > 0)
            unread[++depth] = children;
        while (depth >= 0 && unread[depth] == 0)
            depth--;
    }
    *value_count = values;
    return offset == size ? NULL : "bytes follow its first value";
}

const char *hx_message_decode(hx_message *message, const void *data, size_t size, size_t max_values) {
    enum { ZONE_CHUNK_BYTES = 960 }; /* holds a usual message, and is quick to allocate */
    *message = (hx_message){0};
    const char *problem = check_structure(data, size, max_values, &message->value_count);
    if (problem)
        return problem;
    message->zone = msgpack_zone_new(ZONE_CHUNK_BYTES);
    if (!message->zone)
        return "memory ran out";
    hx_value root;
    const msgpack_unpack_return outcome = msgpack_unpack(data, size, NULL, message->zone, &root);
    if (outcome != MSGPACK_UNPACK_SUCCESS)
        return outcome == MSGPACK_UNPACK_NOMEM_ERROR ? "memory ran out" : "it is not MessagePack";
    if (root.type != MSGPACK_OBJECT_MAP)
        return "it is not a map";
    message->root = root;
    return NULL;
}

void hx_message_close(hx_message *message) {
    if (message->zone)
        msgpack_zone_free(message->zone);
    *message = (hx_message){0};
}

static bool has_type(const hx_value *value, msgpack_object_type type) {
    return value && value->type == type;
}

const hx_value *hx_find(const hx_value *map, const char *key) {
    if (!has_type(map, MSGPACK_OBJECT_MAP))
        return NULL;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        if (hx_text_equals(&entry->key, key))
            return entry->val.type == MSGPACK_OBJECT_NIL ? NULL : &entry->val;
    }
    return NULL;
}

bool hx_as_bool(const hx_value *value, bool fallback) {
    return has_type(value, MSGPACK_OBJECT_BOOLEAN) ? value->via.boolean : fallback;
}

int64_t hx_as_int(const hx_value *value, int64_t fallback) {
    if (has_type(value, MSGPACK_OBJECT_POSITIVE_INTEGER) && value->via.u64 <= INT64_MAX)
        return (int64_t)value->via.u64;
    return has_type(value, MSGPACK_OBJECT_NEGATIVE_INTEGER) ? value->via.i64 : fallback;
}

double hx_as_real(const hx_value *value, double fallback) {
    if (has_type(value, MSGPACK_OBJECT_FLOAT64) || has_type(value, MSGPACK_OBJECT_FLOAT32))
        return value->via.f64;
    if (has_type(value, MSGPACK_OBJECT_POSITIVE_INTEGER))
        return (double)value->via.u64;
    return has_type(value, MSGPACK_OBJECT_NEGATIVE_INTEGER) ? (double)value->via.i64 : fallback;
}

hx_bytes hx_as_bytes(const hx_value *value) {
    if (has_type(value, MSGPACK_OBJECT_STR))
        return (hx_bytes){value->via.str.ptr, value->via.str.size};
    if (has_type(value, MSGPACK_OBJECT_BIN))
        return (hx_bytes){value->via.bin.ptr, value->via.bin.size};
    return (hx_bytes){0};
}

size_t hx_list_size(const hx_value *list) {
    return has_type(list, MSGPACK_OBJECT_ARRAY) ? list->via.array.size : 0;
}

const hx_value *hx_list_item(const hx_value *list, size_t index) {
    return index < hx_list_size(list) ? &list->via.array.ptr[index] : NULL;
}

bool hx_text_equals(const hx_value *value, const char *text) {
    const size_t size = strlen(text);
    return has_type(value, MSGPACK_OBJECT_STR) && value->via.str.size == size &&
           (size == 0 || memcmp(value->via.str.ptr, text, size) == 0);
}

bool hx_list_has_text(const hx_value *list, const char *text) {
    for (size_t i = 0; i < hx_list_size(list); i++)
        if (hx_text_equals(hx_list_item(list, i), text))
            return true;
    return false;
}

char *hx_copy_text(const hx_value *value, char *out, size_t capacity) {
    size_t size = has_type(value, MSGPACK_OBJECT_STR) ? value->via.str.size : 0;
    if (size >= capacity)
        size = capacity - 1;
    if (size > 0)
        memcpy(out, value->via.str.ptr, size);
    out[size] = '\0';
    return out;
}

bool hx_copy_array(const hx_value *value, void *out, size_t size) {
    if (!has_type(value, MSGPACK_OBJECT_BIN) || value->via.bin.size != size)
        return false;
    if (size > 0)
        memcpy(out, value->via.bin.ptr, size);
    return true;
}
