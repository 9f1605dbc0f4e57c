#include "model/motions/find_flips.h"

#include <math.h>

/* In radians: of a dihedral in a ring that is flat. */
static const double MOST_PUCKER = 0.35;

enum { MOST_RING_TRIES = 100000 };

static bool is_flat(const int32_t *ring, int size, const double *positions) {
    for (int i = 0; i < size; i++) {
        const int32_t a = ring[i], d = ring[(i + 3) % size];
        const hx_motion pucker = {HX_MOTION_PUCKER, {a, ring[(i + 1) % size], ring[(i + 2) % size], d, a, d}, 1, 0};
        if (fabs(hx_motion_value(&pucker, positions, NULL)) > MOST_PUCKER)
            return false;
    }
    return true;
}

/* Writes a flat ring of five or six that starts at `pivot`, and returns its size or 0. */
static int find_flat_ring(const hx_bond_graph *graph, int32_t pivot, const double *positions,
                          int32_t ring[HX_LARGEST_RING]) {
    for (int n = 0; n < hx_bond_count(graph, pivot); n++) {
        int64_t tries = MOST_RING_TRIES;
        const int size = hx_smallest_ring(graph, pivot, hx_bonded_atom(graph, pivot, n), ring, &tries);
        if ((size == 5 || size == 6) && is_flat(ring, size, positions))
            return size;
    }
    return 0;
}

static bool has_atom(const hx_flip *flip, int32_t atom) {
    for (int i = 0; i < flip->atom_count; i++)
        if (flip->atoms[i] == atom)
            return true;
    return false;
}

static bool lies_on_axis(const hx_flip *flip, int32_t atom) {
    return atom == flip->pivot || (atom == flip->far[0] && atom == flip->far[1]);
}

/* Adds all that hangs on the atoms off the axis. False if that is too much, or one of them cannot move. */
static bool add_substituents(const hx_system *system, const hx_bond_graph *graph, hx_flip *flip) {
    for (int i = 0; i < flip->atom_count; i++) {
        const int32_t atom = flip->atoms[i];
        if (system->masses[atom] == 0)
            return false;
        for (int n = 0; n < hx_bond_count(graph, atom) && !lies_on_axis(flip, atom); n++) {
            const int32_t neighbour = hx_bonded_atom(graph, atom, n);
            if (has_atom(flip, neighbour))
                continue;
            if (flip->atom_count == HX_FLIP_ATOMS)
                return false;
            flip->atoms[flip->atom_count++] = neighbour;
        }
    }
    return true;
}

static bool keeps_constraints(const hx_system *system, const hx_flip *flip) {
    for (int32_t i = 0; i < system->constraints.count; i++) {
        const int32_t *pair = system->constraints.all[i].atoms;
        if (has_atom(flip, pair[0]) != has_atom(flip, pair[1]) && !lies_on_axis(flip, pair[0]) &&
            !lies_on_axis(flip, pair[1]))
            return false;
    }
    return true;
}

/* A ring with a torsion at each end of its axis is met twice. */
static bool is_known(const hx_motions *motions, const hx_flip *flip) {
    for (const hx_ring_flip *known = motions->flips; known < motions->flips + motions->flip_count; known++)
        if (lies_on_axis(flip, known->flip.pivot) && lies_on_axis(&known->flip, flip->pivot))
            return true;
    return false;
}

static bool find_flip(const hx_motion_search *search, const hx_bond_graph *graph, const uint64_t *classes, int32_t stem,
                      int32_t pivot, hx_flip *flip) {
    const hx_system *system = search->states[0]->system;
    *flip = (hx_flip){.pivot = pivot};
    const int32_t *ring = flip->atoms;
    const int size = flip->atom_count = find_flat_ring(graph, pivot, search->positions, flip->atoms);
    if (size == 0 || classes[ring[1]] == classes[ring[size - 1]])
        return false;
    flip->far[0] = ring[size / 2];
    flip->far[1] = ring[(size + 1) / 2];
    return add_substituents(system, graph, flip) && !has_atom(flip, stem) && keeps_constraints(system, flip);
}

void hx_find_flips(const hx_motion_search *search, const hx_bond_graph *graph, const uint64_t *classes, int first,
                   hx_motions *motions) {
    for (int torsion = first; torsion < motions->count; torsion++) {
        const hx_motion *motion = &motions->items[torsion];
        for (int end = 1; end <= 2 && motion->kind == HX_MOTION_TORSION && motions->flip_count < HX_MOST_FLIPS; end++) {
            hx_flip flip;
            if (find_flip(search, graph, classes, motion->atoms[3 - end], motion->atoms[end], &flip) &&
                !is_known(motions, &flip))
                motions->flips[motions->flip_count++] = (hx_ring_flip){torsion, flip};
        }
    }
}
