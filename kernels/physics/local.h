/* Local MD's draws, selection rule and restraint: see server/engine/local.h. Every draw takes the step count at the
 * start of the move. The steps themselves take the thermostat's usual noise. */
#ifndef HX_PHYSICS_LOCAL_H
#define HX_PHYSICS_LOCAL_H

#include "physics/geometry.h"
#include "physics/random.h"

typedef struct {
    int32_t index; /* of the reference in the list of atoms */
    real radius;
} hx_local_choice;

HX_FN hx_local_choice hx_local_choose(hx_random_key key, int32_t atom_count, real least_radius, real most_radius) {
    const hx_random_block random = hx_random_keyed(key, 0, HX_RANDOM_LOCAL_REFERENCE);
    const hx_local_choice choice = {(int32_t)(((uint64_t)random.x * (uint32_t)atom_count) >> 32),
                                    hx_fma(hx_uniform(random.y), most_radius - least_radius, least_radius)};
    return choice;
}

/* The shortest image of d. In a skewed box hx_minimum_image jumps far from the origin, and so would the restraint. */
HX_FN real3 hx_local_shortest(const hx_pbc *pbc, real3 d) {
    real3 shortest = d = hx_minimum_image(pbc, d);
    const real safe = hx_min(hx_min(pbc->ax, pbc->by), pbc->cz) / 2;
    if ((pbc->bx == 0 && pbc->cx == 0 && pbc->cy == 0) || hx_norm2(d) < safe * safe)
        return d;
    for (int layer = -1; layer <= 1; layer++) {
        const real3 in_layer = hx_add_scaled(d, hx_real3(pbc->cx, pbc->cy, pbc->cz), (real)layer);
        const real nearest_row = -hx_rint(in_layer.y * pbc->inverse.y);
        for (int row = -1; row <= 1; row++) {
            real3 image = hx_add_scaled(in_layer, hx_real3(pbc->bx, pbc->by, 0), nearest_row + (real)row);
            image.x = hx_fma(-hx_rint(image.x * pbc->inverse.x), pbc->ax, image.x);
            if (hx_norm2(image) < hx_norm2(shortest))
                shortest = image;
        }
    }
    return shortest;
}

/* B = (stiffness / 4) max(|d| - radius, 0)^4, where d runs from the reference to a leader: in a periodic System, by
 * hx_local_shortest. */
HX_FN real hx_local_restraint(real3 d, real radius, real stiffness) {
    const real excess = hx_max(hx_sqrt(hx_norm2(d)) - radius, 0);
    return stiffness / 4 * (excess * excess) * (excess * excess);
}

/* On the leader. */
HX_FN real3 hx_local_restraint_force(real3 d, real radius, real stiffness) {
    const real r2 = hx_norm2(d), inverse_r = hx_rsqrt_or_zero(r2);
    const real excess = hx_max(hx_fma(r2, inverse_r, -radius), 0);
    return hx_scale(d, -stiffness * excess * excess * excess * inverse_r);
}

/* Whether a leader whose restraint has this energy is freed, unless it leads the reference's group. */
HX_FN bool hx_local_frees(hx_random_key key, int32_t leader, real restraint, real thermal_energy) {
    const hx_random_block random = hx_random_keyed(key, (uint32_t)leader, HX_RANDOM_LOCAL_SELECTION);
    return restraint <= -thermal_energy * hx_log(hx_uniform(random.x));
}

#endif
