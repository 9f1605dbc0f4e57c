/* Tagged sections: a string of bytes in which each part has a name and a size, so that a reader finds the parts that it
 * knows and skips the rest. A section is its tag (24 bytes, padded with zeros), its size (u64), and that many bytes,
 * padded with zeros to a multiple of 8. */
#ifndef HX_SAMPLING_SECTIONS_H
#define HX_SAMPLING_SECTIONS_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum { HX_TAG_BYTES = 24 };

/* All zero is an empty list. */
typedef struct {
    char *bytes;
    size_t size;
} hx_sections;

typedef struct {
    const char *tag;
    const char *data;
    size_t size;
} hx_section;

/* Makes room for a section, and sets `*data` to it. It is filled with zeros, and moves when the next is added. */
hx_status hx_sections_extend(hx_sections *sections, const char *tag, size_t size, char **data, hx_error *error);

/* Adds a copy of `data`. */
hx_status hx_sections_add(hx_sections *sections, const char *tag, const void *data, size_t size, hx_error *error);

/* Reads the section at `*offset`, and advances that. False at the end, or if what follows is no whole section. */
bool hx_sections_next(const hx_sections *sections, size_t *offset, hx_section *section);

/* Its data is NULL if there is none. */
hx_section hx_sections_find(const hx_sections *sections, const char *tag);

/* False unless there is such a section of just this size. */
bool hx_sections_copy(const hx_sections *sections, const char *tag, void *out, size_t size);

void hx_sections_close(hx_sections *sections);

#endif
