/* Prints the CUDA source that fits the files of kernels/ to one System: its constants, and a struct for each formula.
 */
#ifndef HX_CUDA_SOURCE_H
#define HX_CUDA_SOURCE_H

#include "engine/cuda/plan.h"

/* The kernels are split so that they compile side by side. The last module has pairs.cu, place.cu and pme.cu again, for
 * steps under the prolate split. */
typedef enum {
    HX_MODULE_PAIRS,
    HX_MODULE_TERMS,
    HX_MODULE_MOTION,
    HX_MODULE_SPACE,
    HX_MODULE_PROLATE,
    HX_MODULES
} hx_module_id;

/* X(name of a .cu file in kernels/, its module, whether `plan` needs it) */
/* clang-format off */
#define HX_KERNEL_FILES(X)                             \
    X(pairs, PAIRS, plan->cluster_pairs)               \
    X(single_launch, PAIRS, plan->resident)            \
    X(terms, TERMS, true)                              \
    X(rows, TERMS, plan->row_count > 0)                \
    X(integrate, MOTION, true)                         \
    X(minimize, MOTION, true)                          \
    X(transfer, MOTION, true)                          \
    X(profile, MOTION, true)                           \
    X(sort, SPACE, plan->sorted)                       \
    X(place, SPACE, plan->sorted)                      \
    X(pme, SPACE, plan->pme)                           \
    X(barostat, SPACE, plan->barostat_frequency > 0)   \
    X(sites, SPACE, plan->system->site_count > 0)      \
    X(centroids, SPACE, plan->centroid_count > 0)      \
    X(gbsa_tiles, SPACE, plan->gbsa_parts > 0)         \
    X(gbsa, SPACE, plan->solvation_count > 0 && plan->gbsa_parts == 0)
/* clang-format on */

#define HX_FILE_ID(name, module, needed) HX_FILE_##name,
typedef enum { HX_KERNEL_FILES(HX_FILE_ID) HX_FILES } hx_file_id;

/* The module that the file is compiled into for this System, or HX_MODULES if none. */
hx_module_id hx_source_module_of(const hx_plan *plan, hx_file_id file);

const char *hx_module_name(hx_module_id module);

/* The caller frees `source`. It is NULL if the System needs nothing from that module. */
hx_status hx_source_print(const hx_plan *plan, hx_module_id module, char **source, hx_error *error);

/* The System's constants, and then whatever `print` adds. The caller frees `source`. */
hx_status hx_source_print_with(const hx_plan *plan, void (*print)(const hx_plan *, const void *argument, FILE *),
                               const void *argument, char **source, hx_error *error);

/* The compiler's options for it; they end with NULL. */
const char *const *hx_source_options(const hx_plan *plan);

#endif
