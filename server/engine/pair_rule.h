/* A NonbondedForce, as physics/pair_du_dp.h takes it. */
#ifndef HX_ENGINE_PAIR_RULE_H
#define HX_ENGINE_PAIR_RULE_H

#include "model/system.h"
#include "physics/pair_du_dp.h"

static inline hx_pair_rule hx_pair_rule_of(const hx_nonbonded_force *force) {
    const bool has_field = force->method == HX_CUTOFF_NONPERIODIC || force->method == HX_CUTOFF_PERIODIC;
    const bool switched = force->method != HX_NO_CUTOFF && force->switch_distance >= 0;
    return (hx_pair_rule){
        .alpha = force->method == HX_PME ? force->ewald_alpha : 0,
        .curvature = has_field ? hx_reaction_field_curvature(force->cutoff, force->reaction_field_dielectric) : 0,
        .shift = has_field ? hx_reaction_field_shift(force->cutoff, force->reaction_field_dielectric) : 0,
        .switch_distance = switched ? force->switch_distance : -1,
        .inverse_switch_width = switched ? 1 / (force->cutoff - force->switch_distance) : 0,
    };
}

#endif
