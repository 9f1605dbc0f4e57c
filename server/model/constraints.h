#ifndef HX_MODEL_CONSTRAINTS_H
#define HX_MODEL_CONSTRAINTS_H

#include "base/build.h"
#include "model/system.h"

/* From the System's list of all constraints, sorts each connected set by the solver that it needs. */
void hx_sort_constraints(hx_build *build, hx_system *system);

#endif
