#include "engine/cuda/codegen/tables.h"

#include <string.h>

static size_t add_table(hx_build *build, void **items, size_t *used, size_t *capacity, size_t count, size_t size) {
    const size_t start = *used, padded = (count + HX_PACK) / HX_PACK * HX_PACK;
    if (start + padded > INT32_MAX)
        hx_build_fail(build, HX_LIMIT_EXCEEDED, "the System has more terms than the cuda engine can index");
    *items = hx_scratch_grow(build, *items, capacity, start + padded, size);
    memset((char *)*items + start * size, 0, padded * size);
    *used += padded;
    return start;
}

size_t hx_layout_add_integers(hx_build *build, hx_layout *layout, size_t count, int32_t fill) {
    void *items = layout->integers;
    const size_t at =
        add_table(build, &items, &layout->integer_count, &layout->integer_capacity, count, sizeof(int32_t));
    layout->integers = items;
    for (size_t i = 0; i < count; i++)
        layout->integers[at + i] = fill;
    return at;
}

size_t hx_layout_add_reals(hx_build *build, hx_layout *layout, size_t count) {
    void *items = layout->reals;
    const size_t at = add_table(build, &items, &layout->real_count, &layout->real_capacity, count, sizeof(double));
    layout->reals = items;
    return at;
}

size_t hx_layout_copy_integers(hx_build *build, hx_layout *layout, const int32_t *values, size_t count) {
    const size_t at = hx_layout_add_integers(build, layout, count, 0);
    if (count > 0)
        memcpy(layout->integers + at, values, count * sizeof *values);
    return at;
}

size_t hx_layout_copy_reals(hx_build *build, hx_layout *layout, const double *values, size_t count) {
    const size_t at = hx_layout_add_reals(build, layout, count);
    if (count > 0)
        memcpy(layout->reals + at, values, count * sizeof *values);
    return at;
}

size_t hx_layout_add_state_parameters(hx_build *build, hx_layout *layout, size_t count) {
    if (layout->state_parameter_count + count > INT32_MAX)
        hx_build_fail(build, HX_LIMIT_EXCEEDED, "a state has more parameters than the cuda engine can index");
    layout->state_parameter_count += count;
    return layout->state_parameter_count - count;
}
