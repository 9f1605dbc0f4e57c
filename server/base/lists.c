#include "base/lists.h"

#include <stdlib.h>

int hx_compare_indices(const void *a, const void *b) {
    const int32_t first = *(const int32_t *)a, second = *(const int32_t *)b;
    return (first > second) - (first < second);
}

/* Turns sizes in starts[1...] into starts, makes room for the items, and returns where each list's next one goes. */
static int32_t *lay_out(hx_build *build, hx_lists *lists) {
    int32_t *next = HX_SCRATCH(build, lists->count, int32_t);
    for (int32_t i = 0; i < lists->count; i++) {
        next[i] = lists->starts[i];
        lists->starts[i + 1] += lists->starts[i];
    }
    lists->items = HX_KEEP(build, lists->starts[lists->count], int32_t);
    return next;
}

hx_lists hx_lists_of_partners(hx_build *build, int32_t atom_count, const hx_atom_pair *pairs, int32_t pair_count) {
    hx_lists lists = {.count = atom_count, .starts = HX_KEEP(build, atom_count + 1, int32_t)};
    for (int32_t i = 0; i < pair_count; i++)
        for (int side = 0; side < 2; side++)
            lists.starts[pairs[i].atoms[side] + 1]++;
    int32_t *next = lay_out(build, &lists);
    for (int32_t i = 0; i < pair_count; i++)
        for (int side = 0; side < 2; side++)
            lists.items[next[pairs[i].atoms[side]]++] = pairs[i].atoms[1 - side];
    for (int32_t atom = 0; atom < atom_count; atom++)
        qsort(lists.items + lists.starts[atom], next[atom] - lists.starts[atom], sizeof(int32_t), hx_compare_indices);
    return lists;
}

hx_lists hx_lists_by_label(hx_build *build, const int32_t *labels, int32_t count, int32_t label_count) {
    hx_lists lists = {0};
    int32_t *numbers = HX_SCRATCH(build, label_count, int32_t); /* a label's list plus one */
    for (int32_t i = 0; i < count; i++)
        if (labels[i] >= 0 && numbers[labels[i]] == 0)
            numbers[labels[i]] = ++lists.count;
    lists.starts = HX_KEEP(build, lists.count + 1, int32_t);
    for (int32_t i = 0; i < count; i++)
        if (labels[i] >= 0)
            lists.starts[numbers[labels[i]]]++;
    int32_t *next = lay_out(build, &lists);
    for (int32_t i = 0; i < count; i++)
        if (labels[i] >= 0)
            lists.items[next[numbers[labels[i]] - 1]++] = i;
    return lists;
}

int32_t *hx_sets_create(hx_build *build, int32_t atom_count) {
    int32_t *sets = HX_SCRATCH(build, atom_count, int32_t);
    for (int32_t atom = 0; atom < atom_count; atom++)
        sets[atom] = atom;
    return sets;
}

int32_t hx_sets_find(int32_t *sets, int32_t atom) {
    while (sets[atom] != atom) {
        sets[atom] = sets[sets[atom]];
        atom = sets[atom];
    }
    return atom;
}

void hx_sets_join(int32_t *sets, int32_t a, int32_t b) {
    a = hx_sets_find(sets, a);
    b = hx_sets_find(sets, b);
    sets[a > b ? a : b] = a > b ? b : a;
}
