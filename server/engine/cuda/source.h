/* Prints the CUDA source that fits the files of kernels/ to one System: its constants, and a struct for each formula.
 */
#ifndef HX_CUDA_SOURCE_H
#define HX_CUDA_SOURCE_H

#include "engine/cuda/plan.h"

/* The kernels are split so that they compile side by side. */
typedef enum { HX_MODULE_PAIRS, HX_MODULE_TERMS, HX_MODULE_MOTION, HX_MODULE_SPACE, HX_MODULES } hx_module_id;

const char *hx_module_name(hx_module_id module);

/* The caller frees `source`. It is NULL if the System needs nothing from that module. */
hx_status hx_source_print(const hx_plan *plan, hx_module_id module, char **source, hx_error *error);

/* The compiler's options for it; they end with NULL. */
const char *const *hx_source_options(const hx_plan *plan);

#endif
