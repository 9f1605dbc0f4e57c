/* Neighbours and clusters, against a test of every pair. */
#include "engine/neighbours.h"
#include "particles.h"

#include <string.h>

enum { COUNT = 343 };

static const hx_box cube = {{{7, 0, 0}, {0, 7, 0}, {0, 0, 7}}};

static fixture *make_gas(int32_t count) {
    fixture *f = make_particles(&(particle_recipe){.count = count, .box = cube});
    add_particle_state(f, 300, NULL);
    return f;
}

static hx_neighbours search(const rig *r, hx_neighbour_query query) {
    hx_neighbours found;
    assert_ok(hx_context_neighbours(r->context, &query, &found, &last_error));
    return found;
}

/* [atom][atom] */
static bool *test_every_pair(const rig *r, hx_neighbour_query query, const bool *chosen) {
    const int32_t count = r->fixture->system->atom_count;
    const hx_replica_data frame = read_replica(r, query.replica);
    const real3 *x = as_vectors(frame.positions);
    bool *near = scratch((size_t)count * count, sizeof *near);
    for (int32_t i = 0; i < count; i++)
        for (int32_t j = i + 1; j < count && chosen[i]; j++)
            near[i * count + j] = near[j * count + i] =
                chosen[j] && hx_norm2(shortest_separation(query.periodic ? &frame.box : NULL, x[i], x[j])) <=
                                 query.distance * query.distance;
    return near;
}

static void assert_pairs(const hx_neighbours *found, const bool *near, int32_t count) {
    int32_t next = 0;
    for (int32_t i = 0; i < count; i++) {
        assert_int_equal(found->starts[i], next);
        for (int32_t j = i + 1; j < count; j++)
            if (near[i * count + j] && (next == found->pair_count || found->partners[next++] != j))
                fail_msg("the pair of %d and %d is missing or out of place", i, j);
    }
    assert_int_equal(found->starts[count], next);
    assert_int_equal(found->pair_count, next);
}

/* Floods each cluster from its lowest atom. */
static void assert_clusters(const hx_neighbours *found, const bool *near, const bool *chosen, int32_t count) {
    int32_t *labels = memset(scratch(count, sizeof *labels), -1, count * sizeof *labels), clusters = 0;
    int32_t *queue = scratch(count, sizeof *queue);
    for (int32_t lowest = 0; lowest < count; lowest++) {
        if (!chosen[lowest] || labels[lowest] >= 0)
            continue;
        labels[queue[0] = lowest] = clusters;
        for (int32_t head = 0, tail = 1; head < tail; head++)
            for (int32_t j = 0; j < count; j++)
                if (near[queue[head] * count + j] && labels[j] < 0)
                    labels[queue[tail++] = j] = clusters;
        clusters++;
    }
    assert_int_equal(found->cluster_count, clusters);
    assert_memory_equal(found->labels, labels, count * sizeof *labels);
}

/* Returns the number of pairs. */
static int32_t check(const rig *r, hx_neighbour_query query) {
    const int32_t count = r->fixture->system->atom_count;
    bool *chosen = memset(scratch(count, sizeof *chosen), query.atoms == NULL, count);
    for (int32_t i = 0; i < query.atom_count; i++)
        chosen[query.atoms[i]] = true;
    const bool *near = test_every_pair(r, query, chosen);
    hx_neighbours pairs = search(r, query);
    query.clusters = true;
    hx_neighbours clusters = search(r, query);
    assert_pairs(&pairs, near, count);
    assert_clusters(&clusters, near, chosen, count);
    const int32_t pair_count = pairs.pair_count;
    assert_int_equal(clusters.pair_count, pair_count);
    hx_neighbours_free(&pairs);
    hx_neighbours_free(&clusters);
    return pair_count;
}

static hx_replica_id place(const rig *r, const hx_replica_data *frame) {
    return add_replica(r, frame, 0, usual_dynamics(r->fixture, 0));
}

static void any_box_and_distance(const fixture *unused) {
    (void)unused;
    const hx_box boxes[] = {cube,
                            {{{40, 0, 0}, {0, 9, 0}, {0, 0, 0.7}}},
                            {{{7, 0, 0}, {0, 7, 0}, {3.5, 3.5, 4.9497}}},
                            {{{9, 0, 0}, {-4.5, 6, 0}, {4.4, -3, 5}}}};
    const double distances[] = {0.2, 0.85, 1.7, 2.4, 3.4, 4.4};
    fixture *f = make_gas(COUNT);
    const rig r = open_rig(f);
    for (size_t b = 0; b < sizeof boxes / sizeof *boxes; b++) {
        const hx_replica_data frame = deform_into(f, boxes[b]);
        const hx_pbc pbc = pbc_of(&frame.box);
        for (int32_t atom = 0; atom < COUNT; atom += 2) {
            const real3 far = hx_scale(random_vector(2, atom), 30);
            real3 *x = as_vectors(frame.positions) + atom;
            *x = hx_add(*x, hx_pbc_cartesian(&pbc, hx_real3(rint(far.x), rint(far.y), rint(far.z))));
        }
        const hx_replica_id id = place(&r, &frame);
        for (size_t d = 0; d < sizeof distances / sizeof *distances; d++)
            assert_true(check(&r, (hx_neighbour_query){id, distances[d], .periodic = true}) > 0);
        assert_true(check(&r, (hx_neighbour_query){id, 1.2, .periodic = false}) > 0);
    }
    const hx_replica_id id = place(&r, &f->start);
    for (int periodic = 0; periodic < 2; periodic++) {
        assert_int_equal(check(&r, (hx_neighbour_query){id, 1e200, .periodic = periodic}), COUNT * (COUNT - 1) / 2);
        assert_int_equal(check(&r, (hx_neighbour_query){id, 0, .periodic = periodic}), 0);
    }
    free_particles(f);
}

static void chosen_atoms(const fixture *unused) {
    (void)unused;
    fixture *f = make_gas(COUNT);
    const rig r = open_rig(f);
    int32_t atoms[200];
    for (int i = 0; i < 200; i++)
        atoms[i] = (int32_t)(random_fractions(3, i).x * COUNT);
    hx_neighbour_query query = {place(&r, &f->start), 1.1, true, atoms, 200, false, 0};
    assert_true(check(&r, query) > 0);
    for (query.atom_count = 0; query.atom_count < 2; query.atom_count++)
        assert_int_equal(check(&r, query), 0);
    free_particles(f);
}

/* Floats alone would tell none of these apart. */
static void borderline_pairs(const fixture *unused) {
    (void)unused;
    fixture *f = make_gas(COUNT);
    const rig r = open_rig(f);
    const hx_replica_data frame = copy_frame(f, &f->start);
    real3 *x = as_vectors(frame.positions);
    for (int32_t atom = 0; atom < COUNT; atom++) {
        const int a = atom % 7, b = atom / 7 % 7, c = atom / 49;
        x[atom] = hx_real3(a, b - 700, c + 0.5);
    }
    const hx_replica_id lattice = place(&r, &frame);
    assert_int_equal(check(&r, (hx_neighbour_query){lattice, 1, .periodic = true}), 3 * COUNT);
    assert_int_equal(check(&r, (hx_neighbour_query){lattice, 1, .periodic = false}), 3 * 6 * 49);
    assert_int_equal(check(&r, (hx_neighbour_query){lattice, nextafter(1, 0), .periodic = true}), 0);

    const double distance = 0.01;
    for (int32_t atom = 1; atom < COUNT; atom += 2) {
        const real3 direction = random_vector(4, atom);
        const double length = distance + (atom % 4 == 1 ? -1e-10 : 1e-10);
        x[atom] = hx_add_scaled(x[atom - 1], direction, length / sqrt(hx_norm2(direction)));
    }
    assert_int_equal(check(&r, (hx_neighbour_query){place(&r, &frame), distance, .periodic = true}), (COUNT + 1) / 4);
    free_particles(f);
}

static void clumps_and_strays(const fixture *unused) {
    (void)unused;
    fixture *f = make_gas(COUNT);
    const rig r = open_rig(f);
    hx_replica_data frame = copy_frame(f, &f->start);
    real3 *x = as_vectors(frame.positions);
    for (int32_t atom = 0; atom < COUNT; atom++)
        x[atom] = atom % 3 ? hx_scale(random_vector(5, atom), atom % 50 ? 0.5 : 1e5) : hx_real3(0, 0, 0);
    frame.box = (hx_box){{{3e4, 0, 0}, {0, 3e4, 0}, {0, 0, 3e4}}};
    const hx_replica_id id = place(&r, &frame);
    for (int periodic = 0; periodic < 2; periodic++) {
        assert_true(check(&r, (hx_neighbour_query){id, 0.2, .periodic = periodic}) > 115 * 114 / 2);
        assert_int_equal(check(&r, (hx_neighbour_query){id, 0, .periodic = periodic}), 115 * 114 / 2);
    }
    free_particles(f);
}

static void assert_refused(const rig *r, hx_neighbour_query query, hx_status status, const char *cause) {
    hx_neighbours found;
    assert_int_equal(hx_context_neighbours(r->context, &query, &found, &last_error), status);
    if (!strstr(last_error.message, cause))
        fail_msg("\"%s\" is not in \"%s\"", cause, last_error.message);
    assert_true(!found.starts && !found.partners && !found.labels);
}

static void bad_queries(const fixture *unused) {
    (void)unused;
    fixture *f = make_gas(COUNT);
    const rig r = open_rig(f);
    hx_replica_data frame = f->start;
    const hx_replica_id id = place(&r, &frame);
    assert_refused(&r, (hx_neighbour_query){id, .distance = -1}, HX_BAD_INPUT, "distance");
    assert_refused(&r, (hx_neighbour_query){id, .distance = NAN}, HX_BAD_INPUT, "distance");
    assert_refused(&r, (hx_neighbour_query){id, 1, .atoms = &(int32_t){COUNT}, 1}, HX_BAD_INPUT, "no atom 343");
    const int32_t pairs = check(&r, (hx_neighbour_query){id, .distance = 1});
    assert_refused(&r, (hx_neighbour_query){id, 1, .max_pairs = pairs - 1}, HX_LIMIT_EXCEEDED, "past the limit");
    assert_int_equal(check(&r, (hx_neighbour_query){id, 1, .max_pairs = pairs}), pairs);
    frame.box.vectors[1][0] = 1;
    assert_refused(&r, (hx_neighbour_query){place(&r, &frame), 11, .periodic = true}, HX_LIMIT_EXCEEDED, "triclinic");
    frame.box = (hx_box){0};
    assert_refused(&r, (hx_neighbour_query){place(&r, &frame), 1, .periodic = true}, HX_BAD_INPUT, "reduced form");
    free_particles(f);
}

static void all_at_one_point(const fixture *unused) {
    (void)unused;
    enum { MANY = 50000 };
    fixture *f = make_gas(MANY);
    const rig r = open_rig(f);
    memset(f->start.positions, 0, MANY * sizeof(real3));
    const hx_replica_id id = place(&r, &f->start);
    assert_refused(&r, (hx_neighbour_query){id, 0.1, .periodic = true}, HX_LIMIT_EXCEEDED, "1249975000 pairs");
    assert_refused(&r, (hx_neighbour_query){id, 0.1, .clusters = true}, HX_LIMIT_EXCEEDED, "crowded");
    enum { FEWER = 11600 }; /* which are few enough to try, and still have too many pairs */
    int32_t *atoms = scratch(FEWER, sizeof *atoms);
    for (int32_t i = 0; i < FEWER; i++)
        atoms[i] = i;
    assert_refused(&r, (hx_neighbour_query){id, 0.1, .atoms = atoms, FEWER, true}, HX_LIMIT_EXCEEDED, "67108864");
    free_particles(f);
}

/* The frame has been stepped, so that it is held as a base and a drift. */
static void between_steps(const fixture *f) {
    const rig r = open_rig(f);
    const hx_replica_id searched = place(&r, &f->start), left_alone = place(&r, &f->start);
    run_steps(&r, searched, 3);
    check(&r, (hx_neighbour_query){searched, 0.35, .periodic = f->system->periodic});
    const hx_replica_data found = run_steps(&r, searched, 2), expected = run_steps(&r, left_alone, 5);
    assert_same_bits("after a search", f, &found, &expected);
}

const test_entry neighbour_tests[] = {
    {"neighbours/any_box_and_distance", any_box_and_distance, {"own"}},
    {"neighbours/chosen_atoms", chosen_atoms, {"own"}},
    {"neighbours/borderline_pairs", borderline_pairs, {"own"}},
    {"neighbours/clumps_and_strays", clumps_and_strays, {"own"}},
    {"neighbours/bad_queries", bad_queries, {"own"}},
    {"neighbours/all_at_one_point", all_at_one_point, {NULL, "own"}},
    {"neighbours/between_steps", between_steps, {"brine", "gas-1 gas-33 droplet sites"}},
    {0},
};
