/* The layout and the launches of kernels/forces/gb_passes.cuh, which GBSAOBCForce and CustomGBForce share. */
#ifndef HX_CUDA_FORCES_GB_PASSES_H
#define HX_CUDA_FORCES_GB_PASSES_H

#include "engine/cuda/forces/force.h"
#include "forces/gb_records.h"

typedef struct {
    hx_gb_record record;
    bool screens, has_pair_energy, chains; /* which passes have work for pairs */
    bool reads_globals;
    bool takes_nonbonded;
} hx_gb_force_layout;

/* The `tables` of either kind. */
typedef struct {
    int count;
    hx_gb_force_layout *forces;
    int most_terms, most_carried; /* of an atom, in any pass of any of them */
} hx_gb_tables;

/* The names that HX_GB_KERNELS gives a kind's kernels. */
#define HX_GB_KERNEL_NAMES(kind)                                                                                       \
    {                                                                                                                  \
        kind "_begin", kind "_screening_pairs", kind "_energy_terms", kind "_energy_pairs", kind "_force_pairs",       \
            kind "_chain_terms", kind "_chain_pairs"                                                                   \
    }

/* A kind's replica_scratch, by the name of its member and the prefix of its constants. */
#define HX_GB_SCRATCH(member, PREFIX)                                                                                  \
    "struct {"                                                                                                         \
    "const state *in; int32_t accumulator;"                                                                            \
    "alignas(128) real4 atoms[" PREFIX "_QUADS][" PREFIX "_SLOTS];"                                                    \
    "int64_t sums[" PREFIX "_SUMS][" PREFIX "_SLOTS];"                                                                 \
    "real screening[" PREFIX "_SLOTS]; int32_t is_spoilt[" PREFIX "_SLOTS];"                                           \
    "bounds cluster_bounds[" PREFIX "_CLUSTERS], region_bounds[" PREFIX "_REGIONS];"                                   \
    "} " member ";"

void hx_gb_ask_for_sort(hx_layout *layout, hx_pair_method method);

/* Fills in what follows from the method. The force takes NonbondedForce's pairs if it may, and meets the same ones. */
hx_gb_force_layout hx_gb_lay_out(hx_layout *layout, int index, hx_pair_method method, double cutoff, bool may_take);

/* With `used` false, the scratch is left nearly empty. */
void hx_gb_print_constants(const hx_layout *layout, const hx_gb_tables *tables, const char *prefix, bool used,
                           FILE *out);

/* The passes take the workspace's stream, so that terms run beside them on their branch. */
hx_status hx_gb_sum(const hx_force_call *call, hx_error *error);

#endif
