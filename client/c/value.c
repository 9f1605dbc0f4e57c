#include "client.h"

#include "proto/text.h"

#include <stdlib.h>

/* Users hold the address of message.root. It comes first, so that is also the address of this struct. */
typedef struct {
    hx_message message;
    zmq_msg_t frame;
} owned_reply;
_Static_assert(offsetof(owned_reply, message.root) == 0, "a reply is its root value");

static const hrex_value *wrap(const hx_value *value) {
    return value && value->type != MSGPACK_OBJECT_NIL ? (const hrex_value *)value : NULL;
}

hrex_value *hx_reply_adopt(zmq_msg_t *frame) {
    owned_reply *reply = malloc(sizeof *reply);
    if (!reply)
        return NULL;
    zmq_msg_init(&reply->frame);
    zmq_msg_move(&reply->frame, frame);
    if (hx_message_decode(&reply->message, zmq_msg_data(&reply->frame), zmq_msg_size(&reply->frame), SIZE_MAX)) {
        hrex_reply_free((hrex_value *)reply);
        return NULL;
    }
    return (hrex_value *)reply;
}

void hrex_reply_free(hrex_value *reply) {
    owned_reply *owned = (owned_reply *)reply;
    if (!owned)
        return;
    hx_message_close(&owned->message);
    zmq_msg_close(&owned->frame);
    free(owned);
}

static bool is_map(const hrex_value *value) {
    return value && hx_unwrap(value)->type == MSGPACK_OBJECT_MAP;
}

static const msgpack_object_kv *entry_of(const hrex_value *map, size_t index) {
    return is_map(map) && index < hrex_count(map) ? &hx_unwrap(map)->via.map.ptr[index] : NULL;
}

const hrex_value *hrex_get(const hrex_value *map, const char *key) {
    return wrap(hx_find(hx_unwrap(map), key));
}

size_t hrex_count(const hrex_value *list_or_map) {
    return is_map(list_or_map) ? hx_unwrap(list_or_map)->via.map.size : hx_list_size(hx_unwrap(list_or_map));
}

const hrex_value *hrex_item(const hrex_value *list_or_map, size_t index) {
    const msgpack_object_kv *entry = entry_of(list_or_map, index);
    return wrap(entry ? &entry->val : hx_list_item(hx_unwrap(list_or_map), index));
}

const hrex_value *hrex_key(const hrex_value *map, size_t index) {
    const msgpack_object_kv *entry = entry_of(map, index);
    return entry ? wrap(&entry->key) : NULL;
}

bool hrex_as_bool(const hrex_value *value, bool fallback) {
    return hx_as_bool(hx_unwrap(value), fallback);
}

int64_t hrex_as_int(const hrex_value *value, int64_t fallback) {
    return hx_as_int(hx_unwrap(value), fallback);
}

double hrex_as_real(const hrex_value *value, double fallback) {
    return hx_as_real(hx_unwrap(value), fallback);
}

char *hrex_as_text(const hrex_value *value, char *out, size_t capacity) {
    if (capacity > 0)
        hx_text_make_printable(hx_copy_text(hx_unwrap(value), out, capacity));
    return out;
}

const void *hrex_as_data(const hrex_value *value, size_t *bytes) {
    const hx_bytes found = hx_as_bytes(hx_unwrap(value));
    *bytes = found.size;
    return found.data;
}

bool hrex_copy_array(const hrex_value *value, void *out, size_t bytes) {
    return hx_copy_array(hx_unwrap(value), out, bytes);
}
