/* Virtual sites (physics/sites.h), a thread for each. They are constructed after every move of their parents, and hand
 * their forces on at the end of every evaluation. All sums are of offsets from the first parent, so floats keep their
 * precision. */
#include "core/sums.cuh"
#include "physics/sites.h"

#define HX_FOR_PARENTS(p) HX_UNROLL for (int p = 0; p < SITE_PARENTS; p++)

/* A site with fewer parents repeats the first, with no weight. */
struct site {
    int kind, atom;
    tagged3 first_base;
    real4 first_drift;
    int parent_slots[SITE_PARENTS];
    real3 weights[SITE_PARENTS]; /* in the origin, in a and in b */
    real3 shape;
    real excess; /* of the origin's weights over 1 */
    real3 origin, a, b;
};

HX_FN site load_site(const hx_topology &topology, const replica *self, int index) {
    const int32_t *const integers = topology.integers + SITE_INTEGERS_AT + index * (2 + SITE_PARENTS);
    const real *const reals = topology.reals + SITE_REALS_AT + index * (4 + 3 * SITE_PARENTS);
    site own = {integers[0], integers[1], self->base[integers[2]], self->drift[integers[2]]};
    own.shape = hx_real3(reals[0], reals[1], reals[2]);
    own.excess = reals[3];
    HX_FOR_PARENTS(p) {
        const tagged3 base = self->base[integers[2 + p]];
        const real3 offset = displacement(own.first_base, own.first_drift, base, self->drift[integers[2 + p]]);
        own.parent_slots[p] = base.tag;
        own.weights[p] = hx_real3(reals[4 + 3 * p], reals[5 + 3 * p], reals[6 + 3 * p]);
        own.origin = hx_add_scaled(own.origin, offset, own.weights[p].x);
        own.a = hx_add_scaled(own.a, offset, own.weights[p].y);
        own.b = hx_add_scaled(own.b, offset, own.weights[p].z);
    }
    return own;
}

/* A site keeps its base, to which its anchor is tied; but in a new frame it may have been given any position. */
HX_KERNEL(HX_TERM_THREADS) construct_sites(HX_ARGUMENT(hx_launch) launch, int32_t is_new_frame) {
    replica *const self = own_replica(launch);
    if (thread_in_replica() >= SITES || (launch.flags & HX_LAUNCH_MINIMIZING && self->fire.done))
        return;
    const site own = load_site(launch.topology, self, thread_in_replica());
    real3 offset = hx_add_scaled(own.origin, hx_add(xyz(own.first_base), xyz(own.first_drift)), own.excess);
    if (own.kind == HX_SITE_OFF_PLANE)
        offset = hx_add(offset, hx_out_of_plane_offset(own.shape, own.a, own.b));
    if (own.kind == HX_SITE_IN_FRAME)
        offset = hx_add(offset, hx_local_offset(own.shape, own.a, own.b));
    if (is_new_frame)
        self->base[own.atom] = with_tag(xyz(own.first_base), own.atom);
    const real3 between_bases = hx_sub(xyz(own.first_base), xyz(self->base[own.atom]));
    self->drift[own.atom] = with_w(hx_add(between_bases, hx_add(xyz(own.first_drift), offset)), 0);
}

HX_KERNEL(HX_TERM_THREADS) pass_on_site_forces(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (thread_in_replica() >= SITES)
        return;
    const site own = load_site(launch.topology, self, thread_in_replica());
    const force_sums sums = forces_of(self, launch);
    const int slot = self->base[own.atom].tag;
    const real3 force = force_to_pass_on(launch, sums, slot);
    empty_force(sums, slot);
    real3 on_a = hx_real3(0, 0, 0), on_b = on_a;
    if (own.kind == HX_SITE_OFF_PLANE)
        hx_out_of_plane_forces(own.shape, own.a, own.b, force, &on_a, &on_b);
    if (own.kind == HX_SITE_IN_FRAME)
        hx_local_forces(own.shape, own.a, own.b, force, &on_a, &on_b);
    HX_FOR_PARENTS(p) {
        const real3 weights = own.weights[p];
        add_force(sums, own.parent_slots[p],
                  hx_add_scaled(hx_add_scaled(hx_scale(force, weights.x), on_a, weights.y), on_b, weights.z));
    }
}
