#include "sampling/estimators/overlap.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

static double strength_of(const double *overlap, size_t stride, size_t a, size_t b) {
    const double shared = overlap[a * stride + b];
    return shared > 0 ? shared / sqrt(overlap[a * stride + a] * overlap[b * stride + b]) : 0;
}

/* Among links that are equally weak, as all across a full gap are, the one between the nearest rows names it best. */
static bool is_better(hx_overlap_link a, hx_overlap_link b) {
    return a.strength != b.strength ? a.strength > b.strength : abs(a.upper - a.lower) < abs(b.upper - b.lower);
}

/* Prim's method. From `done` on, each link is the best so far of a state outside the tree, its `upper`. */
void hx_overlap_tree(const double *overlap, int32_t stride, int32_t count, hx_overlap_link *links) {
    for (int32_t state = 1; state < count; state++)
        links[state - 1] = (hx_overlap_link){.upper = state, .strength = -1};
    for (int32_t done = 0, newest = 0; done < count - 1; done++) {
        int32_t best = done;
        for (int32_t i = done; i < count - 1; i++) {
            const int32_t outside = links[i].upper;
            const hx_overlap_link link = {newest, outside, strength_of(overlap, stride, newest, outside)};
            if (is_better(link, links[i]))
                links[i] = link;
            if (is_better(links[i], links[best]))
                best = i;
        }
        const hx_overlap_link chosen = links[best];
        links[best] = links[done];
        links[done] =
            (hx_overlap_link){MIN(chosen.lower, chosen.upper), MAX(chosen.lower, chosen.upper), chosen.strength};
        newest = chosen.upper;
    }
}
