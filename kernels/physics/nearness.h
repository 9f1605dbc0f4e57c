/* What decides a request for neighbours. It is all in double, whatever `real` is, and is compiled without contraction,
 * so that every engine and precision gives one answer for a frame. */
#ifndef HX_PHYSICS_NEARNESS_H
#define HX_PHYSICS_NEARNESS_H

#include "physics/cell_list.h"

typedef struct {
    hx_cell_grid grid;
    double distance_squared;
    int32_t periodic;
    int32_t tries_images; /* the box is skewed, and so narrow that rounding may not find the nearest image */
} hx_nearness;

/* An atom in its slot. */
typedef struct {
    double position[3];
    int32_t atom;
    uint32_t row;
} hx_near_point;

HX_FN hx_cell_index hx_nearness_locate(const hx_nearness *rule, const double position[3]) {
    double f[3];
    hx_cell_list_fractions(&rule->grid, position, f);
    return hx_cell_list_locate(
        &rule->grid, hx_real3((real)(f[0] - floor(f[0])), (real)(f[1] - floor(f[1])), (real)(f[2] - floor(f[2]))));
}

HX_FN double hx_whole_periods(double length, double period) {
    return fabs(length) > 0.5 * period ? rint(length / period) : 0;
}

/* Of the image that is so many layers and rows from the one that rounding finds. */
HX_FN double hx_image_squared(const double (*box)[3], double x, double y, double z, int layer, int row) {
    const double layers = hx_whole_periods(z, box[2][2]) + layer;
    z -= layers * box[2][2];
    y -= layers * box[2][1];
    const double rows = hx_whole_periods(y, box[1][1]) + row;
    y -= rows * box[1][1];
    x -= layers * box[2][0] + rows * box[1][0];
    x -= hx_whole_periods(x, box[0][0]) * box[0][0];
    return x * x + y * y + z * z;
}

/* The order of the two does not matter. */
HX_FN bool hx_are_near(const hx_nearness *rule, const double first[3], const double second[3]) {
    const double x = second[0] - first[0], y = second[1] - first[1], z = second[2] - first[2];
    const bool plainly_near = x * x + y * y + z * z <= rule->distance_squared;
    if (!rule->periodic)
        return plainly_near;
    const double(*box)[3] = rule->grid.box;
    if (!rule->tries_images) {
        const bool crosses = fabs(x) > 0.5 * box[0][0] || fabs(y) > 0.5 * box[1][1] || fabs(z) > 0.5 * box[2][2];
        return crosses ? hx_image_squared(box, x, y, z, 0, 0) <= rule->distance_squared : plainly_near;
    }
    for (int image = 0; image < 9; image++)
        if (hx_image_squared(box, x, y, z, image / 3 - 1, image % 3 - 1) <= rule->distance_squared)
            return true;
    return false;
}

/* Shell's sort: in place, and quick for the few partners that most atoms have. */
HX_FN void hx_sort_partners(int32_t *partners, int32_t count) {
    for (int32_t gap = count; gap > 1;) {
        gap = gap < 16 ? 1 : gap * 5 / 11 | 1;
        for (int32_t next = gap; next < count; next++) {
            const int32_t partner = partners[next];
            int32_t at = next;
            for (; at >= gap && partners[at - gap] > partner; at -= gap)
                partners[at] = partners[at - gap];
            partners[at] = partner;
        }
    }
}

#endif
