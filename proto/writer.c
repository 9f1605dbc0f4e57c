#include "proto/codec.h"
#include "proto/text.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* Maps and lists are written with 32-bit counts, which are filled in when they end. */
enum { LIST_32 = 0xdd, MAP_32 = 0xdf, SPARE_BYTES = 768 };

/* Where the new bytes go, or NULL. */
static char *extend(hx_writer *writer, size_t size) {
    if (!writer->failed && size > writer->capacity - writer->size) {
        const size_t capacity = writer->size + writer->size / 2 + size + SPARE_BYTES;
        char *grown = realloc(writer->data, capacity);
        writer->failed = !grown;
        if (grown) {
            writer->data = grown;
            writer->capacity = capacity;
        }
    }
    if (writer->failed)
        return NULL;
    writer->size += size;
    return writer->data + writer->size - size;
}

static int append(void *context, const char *data, size_t size) {
    char *room = size > 0 ? extend(context, size) : NULL;
    if (room)
        memcpy(room, data, size);
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text) {
    const bool is_strict = ((const hx_writer *)packer->data)->keeps_text_printable;
    size_t left = strlen(text);
    msgpack_pack_str(packer, left);
    while (left > 0) {
        size_t valid = is_strict ? hx_printable_span(text, left) : hx_utf8_span(text, left);
        if (valid > 0)
            msgpack_pack_str_body(packer, text, valid);
        else
            msgpack_pack_str_body(packer, &(char){hx_printable_stand_in(*text)}, ++valid);
        text += valid;
        left -= valid;
    }
}

/* Counts an entry and writes its key. */
static msgpack_packer begin_entry(hx_writer *writer, const char *key) {
    msgpack_packer packer = {.data = writer, .callback = append};
    if (writer->depth > 0)
        writer->open[writer->depth - 1].count++;
    if (key)
        pack_text(&packer, key);
    return packer;
}

static void begin_container(hx_writer *writer, const char *key, uint8_t marker) {
    begin_entry(writer, key);
    if (writer->depth == HX_MAX_DEPTH) {
        writer->failed = true;
        return;
    }
    const uint8_t header[5] = {marker};
    writer->open[writer->depth].offset = writer->size + 1;
    writer->open[writer->depth++].count = 0;
    append(writer, (const char *)header, sizeof header);
}

void hx_writer_init(hx_writer *writer) {
    *writer = (hx_writer){0};
    hx_begin_map(writer, NULL);
}

bool hx_writer_finish(hx_writer *writer) {
    while (writer->depth > 0)
        hx_end(writer);
    return !writer->failed;
}

void hx_writer_close(hx_writer *writer) {
    free(writer->data);
    *writer = (hx_writer){0};
}

void hx_begin_map(hx_writer *writer, const char *key) {
    begin_container(writer, key, MAP_32);
}

void hx_begin_list(hx_writer *writer, const char *key) {
    begin_container(writer, key, LIST_32);
}

void hx_end(hx_writer *writer) {
    if (writer->depth == 0)
        return;
    const uint32_t count = htonl(writer->open[--writer->depth].count);
    if (!writer->failed)
        memcpy(writer->data + writer->open[writer->depth].offset, &count, sizeof count);
}

void hx_put_nil(hx_writer *writer, const char *key) {
    msgpack_packer packer = begin_entry(writer, key);
    msgpack_pack_nil(&packer);
}

void hx_put_bool(hx_writer *writer, const char *key, bool value) {
    hx_put_value(writer, key, &(hx_value){.type = MSGPACK_OBJECT_BOOLEAN, .via.boolean = value});
}

void hx_put_int(hx_writer *writer, const char *key, int64_t value) {
    msgpack_packer packer = begin_entry(writer, key);
    msgpack_pack_int64(&packer, value);
}

void hx_put_real(hx_writer *writer, const char *key, double value) {
    msgpack_packer packer = begin_entry(writer, key);
    msgpack_pack_double(&packer, value);
}

void hx_put_text(hx_writer *writer, const char *key, const char *text) {
    msgpack_packer packer = begin_entry(writer, key);
    if (text)
        pack_text(&packer, text);
    else
        msgpack_pack_nil(&packer);
}

void hx_begin_bin(hx_writer *writer, const char *key, size_t size) {
    msgpack_packer packer = begin_entry(writer, key);
    writer->failed |= size > UINT32_MAX;
    msgpack_pack_bin(&packer, size);
}

void hx_put_bin_part(hx_writer *writer, const void *data, size_t size) {
    append(writer, data, size);
}

void *hx_put_blank_bin(hx_writer *writer, const char *key, size_t size) {
    hx_begin_bin(writer, key, size);
    char *room = extend(writer, size);
    return room ? memset(room, 0, size) : NULL;
}

void hx_put_bin(hx_writer *writer, const char *key, const void *data, size_t size) {
    hx_begin_bin(writer, key, size);
    hx_put_bin_part(writer, data, size);
}

void hx_put_value(hx_writer *writer, const char *key, const hx_value *value) {
    msgpack_packer packer = begin_entry(writer, key);
    msgpack_pack_object(&packer, *value);
}
