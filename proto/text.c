#include "proto/text.h"

#include <stdbool.h>
#include <string.h>

size_t hx_utf8_decode(const unsigned char *text, size_t available, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code_point = text[0];
    if (text[0] < 0x80)
        return 1;
    const size_t size = (size_t)(text[0] >= 0xc0) + (text[0] >= 0xc0) + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    if (size == 0 || size > available || text[0] >= 0xf8)
        return 0;
    uint32_t code = text[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    *code_point = code;
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

size_t hx_utf8_character_size(const unsigned char *text, size_t available) {
    uint32_t code = 0;
    return hx_utf8_decode(text, available, &code);
}

size_t hx_utf8_span(const char *text, size_t size) {
    size_t valid = 0;
    while (valid < size) {
        const size_t next = hx_utf8_character_size((const unsigned char *)text + valid, size - valid);
        if (next == 0)
            break;
        valid += next;
    }
    return valid;
}

static bool is_control(uint32_t code) {
    const bool is_c0_or_c1 = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    const bool is_direction_mark = code == 0x61c || code == 0x200e || code == 0x200f;
    const bool is_separator_or_override = code >= 0x2028 && code <= 0x202e;
    const bool is_isolate = code >= 0x2066 && code <= 0x2069;
    return is_c0_or_c1 || is_direction_mark || is_separator_or_override || is_isolate;
}

size_t hx_printable_span(const char *text, size_t size) {
    size_t span = 0;
    while (span < size) {
        uint32_t code = 0;
        const size_t next = hx_utf8_decode((const unsigned char *)text + span, size - span, &code);
        if (next == 0 || is_control(code))
            break;
        span += next;
    }
    return span;
}

char hx_printable_stand_in(char byte) {
    return byte == '\t' || byte == '\n' || byte == '\r' ? ' ' : '?';
}

void hx_text_make_printable(char *text) {
    const char *end = text + strlen(text);
    while ((text += hx_printable_span(text, (size_t)(end - text))) < end)
        *text = hx_printable_stand_in(*text);
}
