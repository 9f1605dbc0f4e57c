/* One force's energy on the calling thread, whatever the device: for quantities that are small beside a step, and
 * whose frame is on the host already. */
#ifndef HX_ENGINE_HOST_FORCE_H
#define HX_ENGINE_HOST_FORCE_H

#include "base/build.h"
#include "model/state.h"

typedef struct {
    hx_force_kind kind;
    void *evaluator;
} hx_host_force;

/* For terms, centroids, a structure or a CustomCVForce, which must outlive the result. Its memory is kept. */
hx_host_force hx_host_force_create(hx_build *build, const hx_system *system, const hx_force *force);

double hx_host_force_energy(hx_host_force force, const hx_state *state, const double *positions, const hx_box *box);

#endif
