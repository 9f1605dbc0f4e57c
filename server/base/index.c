#include "base/index.h"

#include <search.h>
#include <stddef.h>

static int compare_ids(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

bool hx_index_add(void **tree, void *thing) {
    return tsearch(thing, tree, compare_ids) != NULL;
}

void *hx_index_find(void *const *tree, int64_t id) {
    void **node = tfind(&id, tree, compare_ids);
    return node ? *node : NULL;
}

void hx_index_remove(void **tree, const void *thing) {
    tdelete(thing, tree, compare_ids);
}
