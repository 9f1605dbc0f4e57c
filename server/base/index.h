/* Search trees of things that start with an int64_t id. A NULL tree is empty. */
#ifndef HX_BASE_INDEX_H
#define HX_BASE_INDEX_H

#include <stdbool.h>
#include <stdint.h>

bool hx_index_add(void **tree, void *thing);
void *hx_index_find(void *const *tree, int64_t id);
void hx_index_remove(void **tree, const void *thing);

#endif
