/* Prints the CUDA source that fits the files of kernels/ to one System: its constants, and a struct for each formula.
 */
#ifndef HX_CUDA_CODEGEN_SOURCE_H
#define HX_CUDA_CODEGEN_SOURCE_H

#include "engine/cuda/codegen/layout.h"

/* The kernels are split so that they compile side by side. The last module has pairs.cu, sorted_positions.cu and
 * spread_gather.cu again, for steps under the prolate split. The kernels that a kind of force has to itself
 * (forces/force.h) go into HX_MODULE_SPACE. */
typedef enum {
    HX_MODULE_PAIRS,
    HX_MODULE_TERMS,
    HX_MODULE_MOTION,
    HX_MODULE_SPACE,
    HX_MODULE_PROLATE,
    HX_MODULES
} hx_module_id;

/* X(folder of kernels/, name of a .cu file there, its module, whether `layout` needs it) */
/* clang-format off */
#define HX_KERNEL_FILES(X)                                        \
    X(nonbonded, pairs, PAIRS, layout->cluster_pairs)             \
    X(integrate, single_launch, PAIRS, layout->resident)          \
    X(forces, terms, TERMS, true)                                 \
    X(nonbonded, group_pairs, TERMS, layout->i_atom_count > 0)    \
    X(integrate, integrate, MOTION, true)                         \
    X(integrate, minimize, MOTION, true)                          \
    X(core, transfer, MOTION, true)                               \
    X(core, profile, MOTION, true)                                \
    X(nonbonded, sort, SPACE, layout->sorted)                     \
    X(nonbonded, sorted_positions, SPACE, layout->sorted)         \
    X(pme, spread_gather, SPACE, layout->pme)                     \
    X(pme, dispersion, SPACE, layout->ljpme)                      \
    X(integrate, barostat, SPACE, layout->barostat_frequency > 0) \
    X(forces, atm, SPACE, layout->system->atm)                    \
    X(forces, sites, SPACE, layout->system->site_count > 0)
/* clang-format on */

#define HX_FILE_ID(folder, name, module, needed) HX_FILE_##name,
typedef enum { HX_KERNEL_FILES(HX_FILE_ID) HX_FILES } hx_file_id;

/* The module that the file is compiled into for this System, or HX_MODULES if none. */
hx_module_id hx_source_module_of(const hx_layout *layout, hx_file_id file);

const char *hx_module_name(hx_module_id module);

/* The caller frees `source`. It is NULL if the System needs nothing from that module. */
hx_status hx_source_print(const hx_layout *layout, hx_module_id module, char **source, hx_error *error);

/* The System's constants, and then whatever `print` adds. The caller frees `source`. */
hx_status hx_source_print_with(const hx_layout *layout, void (*print)(const hx_layout *, const void *argument, FILE *),
                               const void *argument, char **source, hx_error *error);

/* The compiler's options for it; they end with NULL. */
const char *const *hx_source_options(const hx_layout *layout);

#endif
