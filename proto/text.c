#include "proto/text.h"

#include <stdbool.h>
#include <stdint.h>

size_t hx_utf8_character_size(const unsigned char *text, size_t available) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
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
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[size] && code <= 0x10ffff && !surrogate ? size : 0;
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
