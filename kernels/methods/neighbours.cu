/* The near pairs of one frame, or their clusters. But for the scans, a thread takes an atom or a slot; in a walk it
 * meets the later slots around its own, so each pair is tried once. Atomics disorder an atom's partners, which are then
 * sorted, and the shape of a cluster's tree, whose root is its lowest atom all the same. */
#include "core/cell_list.cuh"
#include "methods/neighbours_records.h"

#define HX_NEIGHBOUR_KERNEL(name, threads)                                                                             \
    HX_KERNEL(threads) name(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_neighbour_launch) search)

/* ---- Sorting ---- */

HX_FN hx_near_point point_of(const replica *self, int atom) {
    const tagged3 base = self->base[atom];
    const real4 drift = self->drift[atom];
    return {{(double)base.x + drift.x, (double)base.y + drift.y, (double)base.z + drift.z}, atom, 0};
}

HX_NEIGHBOUR_KERNEL(count_buckets, HX_ATOM_THREADS) {
    const int atom = thread_in_replica();
    if (atom >= ATOMS || !search.chosen[atom])
        return;
    const hx_cell_index cell = hx_nearness_locate(&search.rule, point_of(own_replica(launch), atom).position);
    search.tickets[atom] = atomicAdd(search.counts + hx_cell_list_bucket(&search.rule.grid, cell), 1);
    search.parents[atom] = atom;
}

HX_NEIGHBOUR_KERNEL(scan_buckets, SCAN_THREADS) {
    scan_counts(search.counts, search.bucket_starts, search.rule.grid.buckets);
}

HX_NEIGHBOUR_KERNEL(fill_buckets, HX_ATOM_THREADS) {
    const int atom = thread_in_replica();
    int64_t crowd = 0;
    if (atom < ATOMS && search.chosen[atom]) {
        hx_near_point point = point_of(own_replica(launch), atom);
        const hx_cell_index cell = hx_nearness_locate(&search.rule, point.position);
        point.row = cell.row;
        search.points[search.bucket_starts[hx_cell_list_bucket(&search.rule.grid, cell)] + search.tickets[atom]] =
            point;
        crowd = hx_cell_list_crowd(&search.rule.grid, search.bucket_starts, cell);
    }
    crowd = hx_warp_sum(crowd);
    if (hx_lane() == 0)
        hx_atomic_add64(&search.totals->crowd, crowd);
}

/* Calls visit(lower atom, higher atom) for the thread's pairs, and returns how many they are. */
template <typename Visit> HX_FN int for_own_pairs(const hx_neighbour_launch &search, Visit visit) {
    const int slot = thread_in_replica();
    if (slot >= search.chosen_count)
        return 0;
    const hx_near_point own = search.points[slot];
    int count = 0;
    walk_cells(
        search.rule.grid, search.bucket_starts, hx_nearness_locate(&search.rule, own.position), slot + 1,
        [&](int other) { return search.points[other].row; },
        [&](int other) {
            const hx_near_point point = search.points[other];
            if (hx_are_near(&search.rule, own.position, point.position)) {
                visit(min(own.atom, point.atom), max(own.atom, point.atom));
                count++;
            }
        });
    return count;
}

HX_FN void add_to_total(int32_t *total, int share) {
    share = hx_warp_sum(share);
    if (hx_lane() == 0)
        atomicAdd(total, share);
}

HX_NEIGHBOUR_KERNEL(scan_atoms, SCAN_THREADS) {
    scan_counts(search.counts, search.atom_starts, ATOMS);
}

/* ---- Pairs ---- */

HX_NEIGHBOUR_KERNEL(count_partners, HX_ATOM_THREADS) {
    add_to_total(&search.totals->pairs,
                 for_own_pairs(search, [&](int low, int) { atomicAdd(search.counts + low, 1); }));
}

HX_NEIGHBOUR_KERNEL(list_partners, HX_ATOM_THREADS) {
    for_own_pairs(search, [&](int low, int high) {
        search.partners[search.atom_starts[low] + atomicAdd(search.counts + low, 1)] = high;
    });
}

HX_NEIGHBOUR_KERNEL(sort_partners, HX_ATOM_THREADS) {
    const int atom = thread_in_replica();
    if (atom < ATOMS)
        hx_sort_partners(search.partners + search.atom_starts[atom], search.counts[atom]);
}

/* ---- Clusters ---- */

/* It halves the path. Only an atom that is no root is rewritten, and only to an ancestor, so races do no harm. */
HX_FN int find_root(volatile int32_t *parents, int atom) {
    for (int parent = parents[atom]; parent != atom; parent = parents[atom]) {
        const int ancestor = parents[parent];
        if (ancestor != parent)
            parents[atom] = ancestor;
        atom = ancestor;
    }
    return atom;
}

HX_FN void join(int32_t *parents, int a, int b) {
    for (;;) {
        a = find_root(parents, a);
        b = find_root(parents, b);
        if (a == b || atomicCAS(parents + max(a, b), max(a, b), min(a, b)) == max(a, b))
            return;
    }
}

HX_NEIGHBOUR_KERNEL(join_partners, HX_ATOM_THREADS) {
    add_to_total(&search.totals->pairs,
                 for_own_pairs(search, [&](int low, int high) { join(search.parents, low, high); }));
}

HX_NEIGHBOUR_KERNEL(count_roots, HX_ATOM_THREADS) {
    const int atom = thread_in_replica();
    const bool is_root = atom < ATOMS && search.chosen[atom] && search.parents[atom] == atom;
    if (is_root)
        search.counts[atom] = 1;
    add_to_total(&search.totals->clusters, is_root);
}

HX_NEIGHBOUR_KERNEL(label_atoms, HX_ATOM_THREADS) {
    const int atom = thread_in_replica();
    if (atom < ATOMS)
        search.tickets[atom] = search.chosen[atom] ? search.atom_starts[find_root(search.parents, atom)] : -1;
}
