/* Water exchange: the cheap energy, the proposals, and both acceptance tests. See server/engine/water.h.
 *
 * Water m has the weight W = exp(U / kT), where U is its cheap energy with all other atoms. A proposal picks a source
 * side S (half of the time each, unless the other is empty: the chance is h), a water in it by weight, a rotation, and
 * a point in a volume V_D that covers the destination D. It passes with the probability
 *
 *     min(1, (sum of W over S before) / (sum of W over D after) * (V_D / V_S) * (h after / h before))
 *
 * Places are minimum images from the sphere's centre, so they lie in a brick that tiles space. The outside's points are
 * drawn from the whole brick and the inside's from the whole sphere; one that misses its side is rejected. So any
 * radius suits any box. A water stays in its own image of the brick, which keeps the move reversible under forces that
 * are not periodic. */
#ifndef HX_PHYSICS_WATER_H
#define HX_PHYSICS_WATER_H

#include "physics/geometry.h"
#include "physics/pair.h"
#include "physics/random.h"

/* ---- The cheap energy of two atoms in different molecules ---- */

/* NonbondedForce's part, with a conducting reaction field in place of PME. */
typedef struct {
    real cutoff; /* 0: there is no such part */
    real curvature, shift;
    real switch_start, inverse_switch_width; /* both 0 without a switch */
} hx_water_field;

HX_FN real hx_water_pair(const hx_water_field *field, real r2, real qq, real sigma, real four_epsilon) {
    if (!(r2 < field->cutoff * field->cutoff))
        return 0;
    const real inverse_r = hx_rsqrt(r2);
    hx_pair_term term = hx_lennard_jones(sigma, four_epsilon, inverse_r * inverse_r);
    if (field->inverse_switch_width > 0)
        term = hx_switched(term, r2 * inverse_r, inverse_r, field->switch_start, field->inverse_switch_width);
    return term.energy + hx_reaction_field(qq, r2, inverse_r, field->curvature, field->shift).energy;
}

/* Keeps a pair's whole energy finite, and small enough to be taken out of a sum again. The floor is far shallower than
 * the ceiling, so that bare charges cannot cancel a clash. NaN counts as a clash. */
HX_FN real hx_water_bounded(real energy) {
    return hx_max(hx_min(energy, (real)1e5), (real)-5e3);
}

/* ---- Weights ---- */

enum { HX_OUTSIDE, HX_INSIDE };

/* Weights are integers, so that their sums do not depend on the order. Fewer than 2^21 of them fit in 64 bits. */
#define HX_WATER_UNIT ((real)1099511627776.0) /* 2^40 */

typedef struct {
    int32_t count;
    real top; /* the largest U / kT; that water's weight is the unit */
    uint64_t total;
} hx_water_side;

HX_FN int hx_water_side_of(real3 location, real radius) {
    return hx_norm2(location) < radius * radius ? HX_INSIDE : HX_OUTSIDE;
}

HX_FN uint64_t hx_water_weight(real reduced_energy, real top) {
    return (uint64_t)(hx_exp(reduced_energy - top) * HX_WATER_UNIT);
}

/* The logarithm of the sum of W, over a side that is not empty. */
HX_FN real hx_water_log_sum(const hx_water_side *side) {
    return side->top + hx_log((real)side->total * (1 / HX_WATER_UNIT));
}

/* The first water whose running sum of weights is above the mark. */
HX_FN int32_t hx_water_pick(const uint64_t *running_sums, int32_t count, uint64_t mark) {
    int32_t first = 0, last = count - 1;
    while (first < last) {
        const int32_t middle = (first + last) / 2;
        if (running_sums[middle] > mark)
            last = middle;
        else
            first = middle + 1;
    }
    return first;
}

/* ---- Proposals ---- */

/* A unit quaternion. */
typedef struct {
    real scalar;
    real3 vector;
} hx_rotation;

/* Uniform over all rotations (Shoemake, Graphics Gems III). */
HX_FN hx_rotation hx_rotation_draw(hx_random_block random) {
    const real share = hx_uniform(random.x), first = hx_sqrt(share), second = hx_sqrt(1 - share);
    const real a = (real)(2 * HX_PI) * hx_uniform(random.y), b = (real)(2 * HX_PI) * hx_uniform(random.z);
    const hx_rotation rotation = {first * hx_cos(a), {first * hx_sin(a), second * hx_cos(b), second * hx_sin(b)}};
    return rotation;
}

/* What the rotation adds to a vector. */
HX_FN real3 hx_rotation_change(hx_rotation rotation, real3 vector) {
    const real3 twice = hx_scale(hx_cross(rotation.vector, vector), 2);
    return hx_add_scaled(hx_cross(rotation.vector, twice), twice, rotation.scalar);
}

HX_FN real3 hx_rotate(hx_rotation rotation, real3 vector) {
    return hx_add(vector, hx_rotation_change(rotation, vector));
}

typedef struct {
    hx_random_key key;
    uint32_t number;
    hx_pbc pbc;
    real radius;
} hx_water_rules;

typedef struct {
    bool lands; /* or else it is rejected */
    int source;
    uint64_t mark;  /* for hx_water_pick, on the source's side */
    real3 location; /* of the centroid of the water's three atoms with mass */
    hx_rotation rotation;
    /* It passes if the destination's hx_water_log_sum is then below this. So must the moved water's own U / kT be,
     * which rejects nearly all proposals without a look at the other weights. */
    real ceiling;
} hx_water_proposal;

/* The last is for the whole chain, and takes proposal 0. */
enum { HX_DRAW_WATER, HX_DRAW_PLACE, HX_DRAW_ROTATION, HX_DRAW_VERDICT };

HX_FN hx_random_block hx_water_draw(const hx_water_rules *rules, int32_t proposal, int draw) {
    return hx_random_keyed(rules->key, rules->number << 14 | (uint32_t)proposal << 2 | (uint32_t)draw, HX_RANDOM_WATER);
}

HX_FN real3 hx_water_point(const hx_water_rules *rules, int side, hx_random_block random) {
    const real3 u = hx_real3(hx_uniform(random.x) - (real)0.5, hx_uniform(random.y) - (real)0.5, hx_uniform(random.z));
    if (side == HX_OUTSIDE)
        return hx_real3(u.x * rules->pbc.ax, u.y * rules->pbc.by, (u.z - (real)0.5) * rules->pbc.cz);
    const real height = 2 * u.x, ring = hx_sqrt(1 - height * height), angle = (real)(2 * HX_PI) * u.y;
    return hx_scale(hx_real3(ring * hx_cos(angle), ring * hx_sin(angle), height), rules->radius * hx_cbrt(u.z));
}

HX_FN uint64_t hx_high_product(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return (uint64_t)((__uint128_t)a * b >> 64);
#endif
}

HX_FN hx_water_proposal hx_water_propose(const hx_water_rules *rules, int32_t index, const hx_water_side sides[2]) {
    const hx_random_block random = hx_water_draw(rules, index, HX_DRAW_WATER);
    const hx_pbc *pbc = &rules->pbc;
    hx_water_proposal made;
    made.source = (int)(random.x & 1);
    if (sides[made.source].count == 0)
        made.source = 1 - made.source;
    const hx_water_side *source = &sides[made.source];
    const int destination = 1 - made.source;
    made.mark = hx_high_product((uint64_t)random.y << 32 | random.z, source->total);
    made.location = hx_water_point(rules, destination, hx_water_draw(rules, index, HX_DRAW_PLACE));
    made.rotation = hx_rotation_draw(hx_water_draw(rules, index, HX_DRAW_ROTATION));
    made.lands = hx_water_side_of(made.location, rules->radius) == destination &&
                 2 * hx_abs(made.location.x) < pbc->ax && 2 * hx_abs(made.location.y) < pbc->by &&
                 2 * hx_abs(made.location.z) < pbc->cz;

    const real sphere = (real)(4 * HX_PI / 3) * rules->radius * rules->radius * rules->radius;
    const real box = pbc->ax * pbc->by * pbc->cz;
    const real volumes = destination == HX_INSIDE ? sphere / box : box / sphere;
    const real choices = (real)(source->count == 1 ? 2 : 1) / (real)(sides[destination].count == 0 ? 2 : 1);
    made.ceiling = hx_water_log_sum(source) + hx_log(volumes * choices / hx_uniform(random.w));
    return made;
}

/* Whether a chain is kept, from what it did to the full energy and to the cheap one. NaN undoes it. */
HX_FN bool hx_water_keeps(const hx_water_rules *rules, double full_change, double cheap_change, double temperature) {
    const double luck = hx_uniform_double(hx_water_draw(rules, 0, HX_DRAW_VERDICT).x);
    return full_change - cheap_change < -HX_BOLTZMANN * temperature * log(luck);
}

#endif
