/* PME's reciprocal potential by the book: whole complex Fourier sums in double, with nothing shared with the kernels.
 */
#ifndef HX_TEST_MESH_REFERENCE_H
#define HX_TEST_MESH_REFERENCE_H

#include "engine/cuda/forces/pme/mesh.h"

/* `box` is ax, bx, by, cx, cy, cz. */
void reference_potential(const hx_mesh_options *options, const double box[6], const double *charges, double *potential);

#endif
