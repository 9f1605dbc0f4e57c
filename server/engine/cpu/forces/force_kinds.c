#include "engine/cpu/forces/force_kinds.h"

extern const hx_cpu_force_ops hx_cpu_terms_ops, hx_cpu_nonbonded_ops, hx_cpu_pairs_ops, hx_cpu_centroids_ops,
    hx_cpu_gbsa_ops, hx_cpu_custom_gb_ops, hx_cpu_structure_ops, hx_cpu_collective_ops, hx_cpu_atm_ops;

const hx_cpu_force_ops *const hx_cpu_force_kinds[HX_FORCE_KIND_COUNT] = {
    [HX_FORCE_TERMS] = &hx_cpu_terms_ops,
    [HX_FORCE_NONBONDED] = &hx_cpu_nonbonded_ops,
    [HX_FORCE_PAIRS] = &hx_cpu_pairs_ops,
    [HX_FORCE_CENTROIDS] = &hx_cpu_centroids_ops,
    [HX_FORCE_GBSA] = &hx_cpu_gbsa_ops,
    [HX_FORCE_CUSTOM_GB] = &hx_cpu_custom_gb_ops,
    [HX_FORCE_STRUCTURE] = &hx_cpu_structure_ops,
    [HX_FORCE_COLLECTIVE] = &hx_cpu_collective_ops,
    [HX_FORCE_ATM] = &hx_cpu_atm_ops,
};
