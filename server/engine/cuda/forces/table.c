/* Every kind of force of the CUDA engine. */
#include "engine/cuda/forces/force.h"

extern const hx_force_ops hx_nonbonded_ops, hx_custom_pair_ops, hx_term_ops, hx_centroid_ops, hx_gbsa_ops,
    hx_custom_gb_ops, hx_structure_ops, hx_collective_ops, hx_atm_ops;

/* In the order of their launches within a stage. Centroids pass on what terms and variables have summed. */
/* clang-format off */
const hx_force_entry hx_force_table[] = {
    {HX_FORCE_NONBONDED, &hx_nonbonded_ops},
    {HX_FORCE_PAIRS, &hx_custom_pair_ops},
    {HX_FORCE_TERMS, &hx_term_ops},
    {HX_FORCE_COLLECTIVE, &hx_collective_ops},
    {HX_FORCE_CENTROIDS, &hx_centroid_ops},
    {HX_FORCE_GBSA, &hx_gbsa_ops},
    {HX_FORCE_CUSTOM_GB, &hx_custom_gb_ops},
    {HX_FORCE_STRUCTURE, &hx_structure_ops},
    {HX_FORCE_ATM, &hx_atm_ops},
};
/* clang-format on */

const int hx_force_table_size = sizeof hx_force_table / sizeof *hx_force_table;
_Static_assert(sizeof hx_force_table / sizeof *hx_force_table <= HX_MOST_FORCE_KINDS,
               "a layout has room for each kind");

const hx_force_ops *hx_force_ops_of(const hx_force *force) {
    static const hx_force_ops none = {0};
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].kind == force->kind)
            return hx_force_table[entry].ops;
    return &none;
}

const hx_term_force *hx_terms_of(const hx_force *force) {
    const hx_force_ops *ops = hx_force_ops_of(force);
    return ops->terms ? ops->terms(force) : NULL;
}

const hx_pair_force *hx_pairs_of(const hx_force *force) {
    const hx_force_ops *ops = hx_force_ops_of(force);
    return ops->pairs ? ops->pairs(force) : NULL;
}

const hx_force_kernels *hx_force_kernels_of(const hx_layout *layout, int entry) {
    const hx_force_ops *ops = hx_force_table[entry].ops;
    return ops->kernels ? ops->kernels(layout, layout->of_kind[entry]) : NULL;
}
