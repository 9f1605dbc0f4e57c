/* Numbers distinct byte strings 0, 1, 2, ... in the order that they are first seen. It lives in scratch memory. */
#ifndef HX_BASE_KEY_SET_H
#define HX_BASE_KEY_SET_H

#include "base/build.h"

#include <stdint.h>

typedef struct {
    const void *bytes; /* an aligned copy that never moves, followed by a NUL */
    size_t size;
    int32_t value; /* the user's */
} hx_key;

/* All zero is empty. */
typedef struct {
    int32_t count;
    hx_key *keys;
    size_t capacity;
    int32_t *slots; /* open addressing: a key's number plus one, or 0 */
    size_t slot_count;
} hx_keys;

int32_t hx_keys_add(hx_build *build, hx_keys *keys, const void *bytes, size_t size);

/* The key's number, or -1. */
int32_t hx_keys_find(const hx_keys *keys, const void *bytes, size_t size);

#endif
