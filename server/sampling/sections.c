#include "sampling/sections.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char tag[HX_TAG_BYTES];
    uint64_t size;
} section_header;

static size_t padded(size_t size) {
    return (size + 7) / 8 * 8;
}

hx_status hx_sections_extend(hx_sections *sections, const char *tag, size_t size, char **data, hx_error *error) {
    section_header header = {.size = size};
    char *bytes = realloc(sections->bytes, sections->size + sizeof header + padded(size));
    if (!bytes) {
        hx_fail(error, HX_OUT_OF_MEMORY, "no memory to save %zu bytes of %s", size, tag);
        return HX_OUT_OF_MEMORY;
    }
    (void)snprintf(header.tag, sizeof header.tag, "%s", tag);
    *data = memset(mempcpy(bytes + sections->size, &header, sizeof header), 0, padded(size));
    sections->bytes = bytes;
    sections->size += sizeof header + padded(size);
    return HX_OK;
}

hx_status hx_sections_add(hx_sections *sections, const char *tag, const void *data, size_t size, hx_error *error) {
    char *room = NULL;
    HX_TRY(hx_sections_extend(sections, tag, size, &room, error));
    if (size > 0)
        memcpy(room, data, size);
    return HX_OK;
}

bool hx_sections_next(const hx_sections *sections, size_t *offset, hx_section *section) {
    section_header header;
    if (sections->size - *offset < sizeof header)
        return false;
    const char *start = sections->bytes + *offset;
    const size_t room = sections->size - *offset - sizeof header;
    memcpy(&header, start, sizeof header);
    if (header.tag[HX_TAG_BYTES - 1] != '\0' || header.size > room || padded(header.size) > room)
        return false;
    *section = (hx_section){start, start + sizeof header, header.size};
    *offset += sizeof header + padded(header.size);
    return true;
}

hx_section hx_sections_find(const hx_sections *sections, const char *tag) {
    hx_section section;
    for (size_t offset = 0; hx_sections_next(sections, &offset, &section);)
        if (strcmp(section.tag, tag) == 0)
            return section;
    return (hx_section){0};
}

bool hx_sections_copy(const hx_sections *sections, const char *tag, void *out, size_t size) {
    const hx_section section = hx_sections_find(sections, tag);
    if (!section.data || section.size != size)
        return false;
    if (size > 0)
        memcpy(out, section.data, size);
    return true;
}

void hx_sections_close(hx_sections *sections) {
    free(sections->bytes);
    *sections = (hx_sections){0};
}
