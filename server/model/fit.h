/* Fitting a System to its use. Some of what its XML says does not hold for a run: the State has the barostat's present
 * settings and the real box, a barostat may be off, and a CMMotionRemover is wrong under restraints.
 *
 * A fitted System is a System in its own right, as a variant is (parameters.h). The numbers in a state are the same
 * under any fit. */
#ifndef HX_MODEL_FIT_H
#define HX_MODEL_FIT_H

#include "model/forces/pme_grid.h"
#include "model/frame.h"

/* A fit has no padding, so its bytes may be compared and hashed. */
typedef struct {
    double pressure_offsets[3];
    double surface_tension;
    double edges[3]; /* of the sizing box */
    hx_mesh_size mesh;
    int has_barostat;
    int centre_of_mass_frequency;
} hx_fit;

/* The fit that a System has. */
hx_fit hx_fit_of(const hx_system *system);

/* The fit that a System needs with a frame's barostat settings, but not yet with its box. `frame` may be NULL. */
hx_fit hx_fit_for(const hx_system *system, const hx_frame *frame);

/* The longest a_x, b_y and c_z of `count` boxes, which need be neither aligned nor checked. */
void hx_longest_edges(const void *boxes, size_t count, double edges[3]);

/* Leaves the fit as it is if its box is like one with these edges; else goes back to the default box and OpenMM's grid,
 * if that box is; and else sizes for the edges. A grid that the XML pins stays in any case. */
hx_status hx_fit_to_edges(const hx_system *system, const double edges[3], hx_fit *fit, hx_error *error);

/* Whether the System's mesh meets its tolerance in a box that is smaller than these edges by the factor `stretch`. */
bool hx_mesh_suffices(const hx_system *system, const double edges[3], double stretch);

/* How much longer than the box that its mesh is for a box may be, with an error under about twice the tolerance. */
double hx_mesh_stretch(const hx_system *system);

/* `system` must not be fitted, and must outlive the result, which hx_system_free frees.
 */
hx_status hx_system_fit(const hx_system *system, const hx_fit *fit, hx_system **fitted, hx_error *error);

/* Those of the System, once it has this fit. */
int64_t hx_fit_degrees_of_freedom(const hx_system *system, const hx_fit *fit);

/* If the System asks for a removal of momentum that hx_fit_for turns off, says so for the user and returns true. */
bool hx_describe_free_centre(const hx_system *system, char text[HX_ERROR_MESSAGE_BYTES]);

#endif
