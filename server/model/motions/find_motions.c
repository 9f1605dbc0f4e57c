/* Finds a molecule's motions from its bonds, its masses and one frame. */
#include "base/lists.h"
#include "model/motions/find_flips.h"
#include "model/motions/perturbed.h"
#include "model/motions/symmetry.h"
#include "physics/geometry.h"

#include <stdlib.h>
#include <string.h>

static const double DEGREE = HX_PI / 180;

/* In dalton. No hydrogen is heavier, however its mass was repartitioned. */
static const double HYDROGEN = 1.008, HEAVIEST_HYDROGEN = 4.5, NITROGEN = 14.007;

/* In nm: between the double and the single bonds of force fields. */
static const double LONGEST_C_DOUBLE_C = 0.141, LONGEST_DOUBLE_TO_N = 0.135;

enum { LARGEST_MOLECULE = 300, MOST_BONDS = 12 };

/* Steps along bonds in search of rings. A ligand takes thousands, but a dense network of springs would take billions.
 */
enum { MOST_RING_TRIES = 5000000 };

typedef struct {
    hx_build *build;
    const hx_motion_search *search;
    const hx_system *system;
    hx_bond_graph graph;
    uint64_t *classes;
    hx_motions *found;
    int64_t ring_tries; /* that are left */
    bool is_full;
} finder;

static void add(finder *in, hx_motion motion) {
    in->is_full |= in->found->count == HX_MOST_MOTIONS;
    if (!in->is_full)
        in->found->items[in->found->count++] = motion;
}

static hx_motion one_dihedral(hx_motion_kind kind, int32_t a, int32_t b, int32_t c, int32_t d, double scale) {
    return (hx_motion){kind, {a, b, c, d, a, d}, scale, 0};
}

static double dihedral(const finder *in, int32_t a, int32_t b, int32_t c, int32_t d) {
    const hx_motion motion = one_dihedral(HX_MOTION_TORSION, a, b, c, d, 1);
    return hx_motion_value(&motion, in->search->positions, NULL);
}

static real3 direction(const finder *in, int32_t from, int32_t to) {
    const real3 *x = (const real3 *)in->search->positions, d = hx_sub(x[to], x[from]);
    return hx_scale(d, hx_rsqrt_or_zero(hx_norm2(d)));
}

/* The atom's mass before any went to its hydrogens. */
static double element_mass(const finder *in, int32_t atom) {
    double mass = in->system->masses[atom];
    for (int n = 0; n < hx_bond_count(&in->graph, atom); n++) {
        const double other = in->system->masses[hx_bonded_atom(&in->graph, atom, n)];
        mass += other > HYDROGEN && other < HEAVIEST_HYDROGEN ? other - HYDROGEN : 0;
    }
    return mass;
}

/* ---- Torsions ---- */

/* What one end of a bond turns. */
typedef struct {
    int32_t heaviest, opposite; /* atoms; the same, unless one stands well across the bond from the heaviest */
    int symmetry;               /* turns that change nothing, in a whole one; 0 if nothing there can turn */
} rotor;

/* An atom's mass with that of its neighbours, to prefer a group to a lone atom. */
static double bulk(const finder *in, int32_t atom) {
    double mass = in->system->masses[atom];
    for (int n = 0; n < hx_bond_count(&in->graph, atom); n++)
        mass += in->system->masses[hx_bonded_atom(&in->graph, atom, n)];
    return mass;
}

static rotor find_rotor(const finder *in, int32_t end, int32_t across) {
    int32_t arms[MOST_BONDS];
    int count = 0;
    for (int n = 0; n < hx_bond_count(&in->graph, end) && count < MOST_BONDS; n++) {
        const int32_t arm = hx_bonded_atom(&in->graph, end, n);
        if (arm != across && hx_coexist(&in->graph, arm, end, across) &&
            hx_dot(direction(in, end, arm), direction(in, end, across)) > cos(150 * DEGREE))
            arms[count++] = arm;
    }
    if (count == 0)
        return (rotor){0};
    rotor found = {.heaviest = arms[0]};
    bool are_alike = true;
    for (int i = 1; i < count; i++) {
        found.heaviest = bulk(in, arms[i]) > bulk(in, found.heaviest) ? arms[i] : found.heaviest;
        are_alike &= in->classes[arms[i]] == in->classes[arms[0]];
    }
    double widest = 90 * DEGREE;
    found.opposite = found.heaviest;
    for (int i = 0; i < count; i++) {
        const double apart = arms[i] == found.heaviest ? 0 : fabs(dihedral(in, found.heaviest, end, across, arms[i]));
        found.opposite = apart > widest ? arms[i] : found.opposite;
        widest = fmax(widest, apart);
    }
    found.symmetry = are_alike && (count == 3 || (count == 2 && widest > 150 * DEGREE)) ? count : 1;
    return found;
}

static bool is_double_bond(const finder *in, int32_t b, int32_t c) {
    const double length = hx_bond_length(&in->graph, b, c), of_b = element_mass(in, b), of_c = element_mass(in, c);
    const bool has_imine = (hx_bond_count(&in->graph, b) == 2 && fabs(of_b - NITROGEN) < 1) ||
                           (hx_bond_count(&in->graph, c) == 2 && fabs(of_c - NITROGEN) < 1);
    return (length < LONGEST_C_DOUBLE_C && fmax(of_b, of_c) < NITROGEN - 0.5) ||
           (length < LONGEST_DOUBLE_TO_N && has_imine);
}

static bool is_given(const finder *in, int32_t b, int32_t c) {
    for (int i = 0; i < in->search->given_count; i++) {
        const int32_t *atoms = in->search->given[i];
        if ((atoms[1] == b && atoms[2] == c) || (atoms[1] == c && atoms[2] == b))
            return true;
    }
    return false;
}

static void add_torsion(finder *in, int32_t b, int32_t c) {
    const rotor near = find_rotor(in, b, c), far = find_rotor(in, c, b);
    if (near.symmetry * far.symmetry % 3 == 0 || is_double_bond(in, b, c) || is_given(in, b, c))
        return;
    const double apart =
        dihedral(in, near.opposite, b, c, far.opposite) - dihedral(in, near.heaviest, b, c, far.heaviest);
    /* A round number, so that runs from other frames of the molecule share their compiled System. */
    const double offset = 60 * DEGREE * round(remainder(apart, 2 * HX_PI) / (60 * DEGREE));
    add(in, (hx_motion){HX_MOTION_TORSION,
                        {near.heaviest, b, c, far.heaviest, near.opposite, far.opposite},
                        near.symmetry * far.symmetry > 1 ? 2 : 1,
                        offset > -HX_PI + DEGREE ? offset + 0.0 : HX_PI});
}

/* ---- Rings ---- */

/* Whether a ring's atom has neighbours well above and well below the ring. */
static bool is_tetrahedral(const finder *in, int32_t before, int32_t atom, int32_t after) {
    const real3 normal = hx_cross(direction(in, atom, before), direction(in, atom, after));
    double lowest = 0, highest = 0;
    for (int n = 0; n < hx_bond_count(&in->graph, atom); n++) {
        const int32_t arm = hx_bonded_atom(&in->graph, atom, n);
        const bool counts = hx_coexist(&in->graph, arm, atom, before) && hx_coexist(&in->graph, arm, atom, after);
        const double height = counts ? hx_dot(normal, direction(in, atom, arm)) : 0;
        lowest = fmin(lowest, height);
        highest = fmax(highest, height);
    }
    return fmin(-lowest, highest) > 0.5 * sqrt(hx_norm2(normal));
}

/* Each ring is met once from each of its bonds, and taken at the first. */
static bool is_new_ring(const finder *in, const int32_t *ring, int size) {
    for (const hx_motion *known = in->found->items; known < in->found->items + in->found->count; known++) {
        int shared = 0;
        for (int i = 0; i < 4; i++)
            for (int j = 0; j < size; j++)
                shared += known->atoms[i] == ring[j];
        if (shared == 4 && (known->kind == HX_MOTION_PUCKER || known->kind == HX_MOTION_CHAIR))
            return false;
    }
    return true;
}

static hx_motion pucker(const int32_t *ring, int size, int first, double scale) {
    return one_dihedral(HX_MOTION_PUCKER, ring[first % size], ring[(first + 1) % size], ring[(first + 2) % size],
                        ring[(first + 3) % size], scale);
}

/* The dihedrals about its longest bonds, which are single, follow a ring's puckering best. */
static void add_ring(finder *in, const int32_t *ring, int size) {
    bool is_flexible = false;
    int softest = 0;
    double longest = 0;
    for (int i = 0; i < size; i++) {
        const int32_t a = ring[i], b = ring[(i + 1) % size], c = ring[(i + 2) % size], d = ring[(i + 3) % size];
        const double length = hx_bond_length(&in->graph, b, c) + hx_bond_length(&in->graph, a, b) / 2 +
                              hx_bond_length(&in->graph, c, d) / 2;
        is_flexible |= is_tetrahedral(in, a, b, c) || fabs(dihedral(in, a, b, c, d)) > 25 * DEGREE;
        softest = length > longest + 1e-4 ? i : softest;
        longest = fmax(longest, length);
    }
    if (!is_flexible || !is_new_ring(in, ring, size))
        return;
    if (size == 6) {
        hx_motion chair = {.kind = HX_MOTION_CHAIR, .scale = 2.0 / 3};
        for (int i = 0; i < size; i++)
            chair.atoms[i] = ring[(softest + i) % size];
        add(in, chair);
        return;
    }
    add(in, pucker(ring, size, softest, size == 4 ? 3 : size == 5 ? 2 : 1));
    if (size > 4)
        add(in, pucker(ring, size, softest + 1, size == 5 ? 2 : 1));
}

/* ---- Amines. No other atom with three bonds inverts at room temperature. ---- */

static void add_inversion(finder *in, int32_t atom) {
    if (hx_bond_count(&in->graph, atom) != 3 || fabs(element_mass(in, atom) - NITROGEN) > 0.3)
        return;
    const int32_t a = hx_bonded_atom(&in->graph, atom, 0), b = hx_bonded_atom(&in->graph, atom, 1),
                  c = hx_bonded_atom(&in->graph, atom, 2);
    int32_t ring[HX_LARGEST_RING];
    const bool is_aziridine = hx_smallest_ring(&in->graph, atom, a, ring, &in->ring_tries) == 3 ||
                              hx_smallest_ring(&in->graph, atom, b, ring, &in->ring_tries) == 3;
    if (!is_aziridine && fabs(dihedral(in, a, b, c, atom)) > 22 * DEGREE)
        add(in, one_dihedral(HX_MOTION_INVERSION, a, b, c, atom, 2));
}

/* ---- Molecules ---- */

static void add_molecule(finder *in, const int32_t *atoms, int32_t count) {
    for (const int32_t *b = atoms; b < atoms + count; b++) {
        add_inversion(in, *b);
        for (int n = 0; n < hx_bond_count(&in->graph, *b); n++) {
            const int32_t c = hx_bonded_atom(&in->graph, *b, n);
            int32_t ring[HX_LARGEST_RING];
            const int size = c > *b ? hx_smallest_ring(&in->graph, *b, c, ring, &in->ring_tries) : -1;
            if (size == 0)
                add_torsion(in, *b, c);
            else if (size > 3)
                add_ring(in, ring, size);
        }
    }
}

static bool was_given_before(const finder *in, int index) {
    const int32_t *p = in->search->given[index], reversed[4] = {p[3], p[2], p[1], p[0]};
    for (int i = 0; i < index; i++)
        if (memcmp(in->search->given[i], p, sizeof reversed) == 0 ||
            memcmp(in->search->given[i], reversed, sizeof reversed) == 0)
            return true;
    return false;
}

static void add_given(finder *in, const int32_t *atoms, int32_t count) {
    for (int i = 0; i < in->search->given_count; i++) {
        const int32_t *given = in->search->given[i];
        if (bsearch(given, atoms, count, sizeof *atoms, hx_compare_indices) && !was_given_before(in, i))
            add(in, one_dihedral(HX_MOTION_TORSION, given[0], given[1], given[2], given[3], 1));
    }
}

/* Molecules by their bonds, with their virtual sites. Constraints and given torsions join atoms too. */
static hx_lists list_molecules(const finder *in) {
    const hx_system *system = in->system;
    int32_t *sets = hx_sets_create(in->build, system->atom_count);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        for (int n = 0; n < hx_bond_count(&in->graph, atom); n++)
            hx_sets_join(sets, atom, hx_bonded_atom(&in->graph, atom, n));
    for (int32_t i = 0; i < system->constraints.count; i++)
        hx_sets_join(sets, system->constraints.all[i].atoms[0], system->constraints.all[i].atoms[1]);
    for (const hx_virtual_site *site = system->sites; site < system->sites + system->site_count; site++)
        for (int i = 0; i < site->parent_count; i++)
            hx_sets_join(sets, site->atom, site->parents[i]);
    for (int i = 0; i < in->search->given_count; i++)
        for (int k = 1; k < 4; k++)
            hx_sets_join(sets, in->search->given[i][0], in->search->given[i][k]);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        sets[atom] = hx_sets_find(sets, atom);
    return hx_lists_by_label(in->build, sets, system->atom_count, system->atom_count);
}

static void check_given(const finder *in) {
    for (int i = 0; i < in->search->given_count; i++) {
        const int32_t *p = in->search->given[i];
        for (int k = 0; k < 4; k++) {
            if (p[k] < 0 || p[k] >= in->system->atom_count)
                hx_build_fail(in->build, HX_BAD_INPUT, "a torsion has atom %d: the System's atoms are 0 to %d", p[k],
                              in->system->atom_count - 1);
        }
        const bool is_chain = p[0] != p[2] && p[0] != p[3] && p[1] != p[3] &&
                              hx_bond_length(&in->graph, p[0], p[1]) > 0 &&
                              hx_bond_length(&in->graph, p[1], p[2]) > 0 && hx_bond_length(&in->graph, p[2], p[3]) > 0;
        if (!is_chain)
            hx_build_fail(in->build, HX_BAD_INPUT,
                          "the torsion %d-%d-%d-%d is not a chain of three bonds in a molecule of up to %d atoms", p[0],
                          p[1], p[2], p[3], LARGEST_MOLECULE);
    }
}

/* A molecule is taken whole or not at all. */
static void take_molecule(finder *in, hx_state *const ends[2], const int32_t *atoms, int32_t count) {
    hx_motions *found = in->found;
    const int before = found->count;
    in->is_full = found->atom_count + count > HX_MOST_MOTION_ATOMS;
    if (!in->is_full) {
        const hx_arena *mark = in->build->scratch;
        in->classes = hx_symmetry_classes(in->build, &in->graph, ends, 2, atoms, count);
        add_given(in, atoms, count);
        add_molecule(in, atoms, count);
        in->is_full |= in->ring_tries <= 0;
        if (!in->is_full)
            hx_find_flips(in->search, &in->graph, in->classes, before, found);
        hx_scratch_release(in->build, mark);
    }
    found->left_out += in->is_full;
    found->count = in->is_full ? before : found->count;
    if (found->count == before)
        return;
    memcpy(found->atoms + found->atom_count, atoms, count * sizeof *atoms);
    found->atom_count += count;
}

static void find(hx_build *build, void *argument) {
    enum { MOST_MOLECULES_TRIED = 32 };
    finder *in = argument;
    const hx_motion_search *search = in->search;
    hx_state *const ends[2] = {search->states[0], search->states[search->state_count - 1]};
    in->build = build;
    bool *perturbed = hx_find_perturbed_atoms(build, search->states, search->state_count);
    if (search->given_count == 0 && !memchr(perturbed, true, in->system->atom_count))
        return;
    in->graph = hx_find_bonds(build, ends, 2, LARGEST_MOLECULE);
    check_given(in);
    for (int i = 0; i < search->given_count; i++)
        perturbed[search->given[i][0]] = true;
    const hx_lists molecules = list_molecules(in);
    for (int32_t m = 0, tried = 0; m < molecules.count; m++) {
        const int32_t *atoms = molecules.items + molecules.starts[m],
                      count = molecules.starts[m + 1] - molecules.starts[m];
        bool is_perturbed = false, has_chain = false;
        for (int32_t i = 0; i < count; i++) {
            is_perturbed |= perturbed[atoms[i]];
            has_chain |= count >= 4 && hx_bond_count(&in->graph, atoms[i]) > 1;
        }
        if (is_perturbed && has_chain && tried++ < MOST_MOLECULES_TRIED)
            take_molecule(in, ends, atoms, count);
    }
    qsort(in->found->atoms, in->found->atom_count, sizeof(int32_t), hx_compare_indices);
}

hx_status hx_find_motions(const hx_motion_search *search, hx_motions *motions, hx_error *error) {
    memset(motions, 0, sizeof *motions);
    finder in = {
        .search = search, .system = search->states[0]->system, .found = motions, .ring_tries = MOST_RING_TRIES};
    hx_arena *kept = NULL;
    const hx_status status = hx_build_run(find, &in, &kept, error);
    hx_arena_free(kept);
    return status;
}
