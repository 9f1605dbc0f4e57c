/* Where the graph of the states' overlaps nearly falls apart. The order of the states does not matter, so a ladder may
 * be a grid, a star or a ring. */
#ifndef HX_SAMPLING_ESTIMATORS_OVERLAP_H
#define HX_SAMPLING_ESTIMATORS_OVERLAP_H

#include <stdint.h>

typedef struct {
    int32_t lower, upper; /* states */
    /* Their overlap over the geometric mean of their overlaps with themselves, which fall as a ladder gets denser. */
    double strength;
} hx_overlap_link;

/* Fills links[count - 1] with the spanning tree of the strongest links. Each of them is the best way between the two
 * parts that the tree would have without it. The rows of `overlap` lie `stride` apart. */
void hx_overlap_tree(const double *overlap, int32_t stride, int32_t count, hx_overlap_link *links);

#endif
