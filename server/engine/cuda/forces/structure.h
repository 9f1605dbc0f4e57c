#ifndef HX_CUDA_FORCES_STRUCTURE_H
#define HX_CUDA_FORCES_STRUCTURE_H

#include "engine/cuda/codegen/layout.h"
#include "forces/structure_records.h"
#include "model/forces/structure.h"

/* Adds the group's tables. `index` is that of the System's force that it is, or belongs to. */
hx_structure_record hx_layout_structure(hx_build *build, hx_layout *layout, const hx_structure_force *force, int index);

#endif
