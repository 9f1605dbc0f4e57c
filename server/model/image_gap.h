/* The least distance between a solute and its periodic images, in one frame.
 *
 * Several molecules may each lie in any image of the box. Their gap is the least distance at which steps from molecule
 * to molecule can lead to an image of the first. For a complex, that is the gap of the complex when it is whole. */
#ifndef HX_MODEL_IMAGE_GAP_H
#define HX_MODEL_IMAGE_GAP_H

#include "model/system.h"

typedef struct {
    double distance;
    int32_t atoms[2];
} hx_image_gap;

typedef struct hx_gap_finder hx_gap_finder;

/* Kept; NULL if the System has no solute (solute.h). The System must outlive it. */
hx_gap_finder *hx_gap_finder_create(hx_build *build, const hx_system *system);

/* False if the solute is bonded to its own image, or if the search would take more than a few hundred operations for
 * each atom, as it may if atoms that are near in their order are not near in space. */
bool hx_find_image_gap(hx_gap_finder *finder, const double *positions, const hx_box *box, hx_image_gap *gap);

#endif
