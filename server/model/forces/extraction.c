#include "model/forces/extraction.h"

#include <string.h>

hx_selection hx_select_rows(const hx_extraction *from, const void *rows, int32_t count, int arity, size_t stride) {
    hx_selection chosen = {.numbers = HX_SCRATCH(from->build, count, int32_t)};
    int32_t *kept = HX_SCRATCH(from->build, count, int32_t);
    for (int32_t row = 0; row < count; row++) {
        const int32_t *atoms = (const int32_t *)((const char *)rows + row * stride);
        bool is_inside = true;
        for (int k = 0; k < arity; k++)
            is_inside &= from->atoms.numbers[atoms[k]] >= 0;
        chosen.numbers[row] = is_inside ? chosen.count : -1;
        if (is_inside)
            kept[chosen.count++] = row;
    }
    chosen.kept = hx_keep_copy(from->build, kept, chosen.count, sizeof *kept);
    return chosen;
}

void *hx_extract_rows(const hx_extraction *from, const hx_selection *chosen, const void *rows, size_t stride) {
    char *copy = hx_keep(from->build, chosen->count, stride);
    for (int32_t i = 0; i < chosen->count && stride > 0; i++)
        memcpy(copy + i * stride, (const char *)rows + chosen->kept[i] * stride, stride);
    return copy;
}

void hx_renumber_atoms(const hx_extraction *from, int32_t *atoms, size_t count) {
    for (size_t i = 0; i < count; i++)
        atoms[i] = from->atoms.numbers[atoms[i]];
}

int32_t *hx_extract_atom_set(const hx_extraction *from, const int32_t *atoms, int32_t *count) {
    const hx_selection chosen = hx_select_rows(from, atoms, *count, 1, sizeof *atoms);
    int32_t *copy = hx_extract_rows(from, &chosen, atoms, sizeof *atoms);
    hx_renumber_atoms(from, copy, *count = chosen.count);
    return copy;
}

hx_lists hx_extract_exclusions(const hx_extraction *from, const hx_lists *whole) {
    const int32_t count = from->atoms.count;
    hx_lists lists = {count, HX_KEEP(from->build, count + 1, int32_t),
                      HX_KEEP(from->build, (size_t)count * count, int32_t)};
    for (int32_t i = 0; i < count; i++) {
        lists.starts[i + 1] = lists.starts[i];
        for (int32_t item = whole->starts[from->atoms.kept[i]]; item < whole->starts[from->atoms.kept[i] + 1]; item++)
            if (from->atoms.numbers[whole->items[item]] >= 0)
                lists.items[lists.starts[i + 1]++] = from->atoms.numbers[whole->items[item]];
    }
    return lists;
}
