/* What ties a System to space, so that its total momentum is not conserved. */
#ifndef HX_MODEL_TIES_H
#define HX_MODEL_TIES_H

#include "base/build.h"
#include "model/system.h"

/* Kept words for the first tie, such as "the CustomExternalForce", or NULL. It holds for any values of the parameters.
 * A force that cannot be shown to be free of ties counts as one. */
const char *hx_find_tie_to_space(hx_build *build, const hx_system *system);

#endif
