#include "base/key_set.h"

#include <string.h>
#include <xxhash.h>

static int32_t *find_slot(const hx_keys *keys, const void *bytes, size_t size) {
    for (size_t i = XXH3_64bits(bytes, size);; i++) {
        int32_t *slot = &keys->slots[i & (keys->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const hx_key *key = &keys->keys[*slot - 1];
        if (key->size == size && memcmp(key->bytes, bytes, size) == 0)
            return slot;
    }
}

static void add_slots(hx_build *build, hx_keys *keys) {
    keys->slot_count = keys->slot_count ? 4 * keys->slot_count : 64;
    keys->slots = HX_SCRATCH(build, keys->slot_count, int32_t);
    for (int32_t i = 0; i < keys->count; i++)
        *find_slot(keys, keys->keys[i].bytes, keys->keys[i].size) = i + 1;
}

int32_t hx_keys_add(hx_build *build, hx_keys *keys, const void *bytes, size_t size) {
    if (2 * (size_t)keys->count >= keys->slot_count)
        add_slots(build, keys);
    int32_t *slot = find_slot(keys, bytes, size);
    if (*slot == 0) {
        keys->keys = hx_scratch_grow(build, keys->keys, &keys->capacity, (size_t)keys->count + 1, sizeof(hx_key));
        keys->keys[keys->count] = (hx_key){.bytes = memcpy(hx_scratch(build, size + 1, 1), bytes, size), .size = size};
        *slot = ++keys->count;
    }
    return *slot - 1;
}

int32_t hx_keys_find(const hx_keys *keys, const void *bytes, size_t size) {
    return keys->count ? *find_slot(keys, bytes, size) - 1 : -1;
}
