/* The pair search's sets against all pairs and images, over seeded random scenes. */
#include "base/lists.h"
#include "engine/cpu/forces/pair_search.h"
#include "physics/random.h"

#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_ATOMS = 330, SCENES = 240 };

typedef struct {
    int number;
    int32_t atom_count;
    hx_pair_method method;
    double cutoff;
    hx_pbc pbc;
    real3 positions[MOST_ATOMS];
    uint8_t roles[MOST_ATOMS];
    bool excluded[MOST_ATOMS][MOST_ATOMS];
    int pairs; /* the part that is being searched */
    int visits[MOST_ATOMS][MOST_ATOMS];
    hx_lists exclusions;
    hx_search *search;
} scene;

static double uniform(void) {
    static int64_t draws;
    return hx_uniform_double(hx_random(11, 0, draws++, 0, 0, 0).x);
}

/* Often at either end. */
static double between(double low, double high) {
    return low + (high - low) * fmin(fmax(1.5 * uniform() - 0.25, 0), 1);
}

/* Atoms fill a few images of the box, or sit on a lattice that falls on the edges of cells, or crowd together. */
static real3 random_position(const scene *s) {
    real3 n = {4 * uniform() - 2, 4 * uniform() - 2, 4 * uniform() - 2};
    if (s->number % 7 == 0)
        n = hx_scale(hx_real3(rint(8 * n.x), rint(8 * n.y), rint(8 * n.z)), 0.125);
    const bool crowded = s->number % 11 == 0;
    return hx_pbc_cartesian(&s->pbc, hx_scale(n, crowded ? 0.01 : s->method == HX_CUTOFF_PERIODIC ? 1 : 0.25));
}

static void build_scene(hx_build *build, void *argument) {
    scene *s = argument;
    s->atom_count = (int32_t[]){1, 2, 31, 32, 33, 65, 150, MOST_ATOMS}[s->number % 8];
    s->method = (hx_pair_method[]){HX_CUTOFF_PERIODIC, HX_CUTOFF_NONPERIODIC, HX_CUTOFF_PERIODIC, HX_CUTOFF_PERIODIC,
                                   HX_NO_CUTOFF}[s->number % 5];
    s->cutoff = 0.3 + uniform();
    const double a = s->cutoff * between(2, 6), b = s->cutoff * between(2, 4), c = s->cutoff * between(2, 3);
    s->pbc = hx_pbc_make(a, between(-a, a) / 2, b, between(-a, a) / 2, between(-b, b) / 2, c);
    const double leading = between(0, 1);
    hx_atom_pair *pairs = HX_SCRATCH(build, s->atom_count, hx_atom_pair);
    int32_t pair_count = 0;
    for (int32_t i = 0; i < s->atom_count; i++) {
        s->positions[i] = random_position(s);
        s->roles[i] = uniform() < 0.1 ? HX_ROLE_ABSENT : uniform() < leading ? HX_ROLE_LEADER : HX_ROLE_FOLLOWER;
        const int32_t j = (int32_t)(uniform() * s->atom_count);
        s->excluded[i][j] = s->excluded[j][i] = true;
        if (i != j)
            pairs[pair_count++] = (hx_atom_pair){{i, j}};
    }
    s->exclusions = hx_lists_of_partners(build, s->atom_count, pairs, pair_count);
    s->search = hx_search_create(build, s->atom_count, s->roles, s->method, s->cutoff, &s->exclusions);
}

static double shortest_square(const scene *s, int32_t i, int32_t j) {
    const real3 d = hx_sub(s->positions[i], s->positions[j]);
    if (s->method != HX_CUTOFF_PERIODIC)
        return hx_norm2(d);
    const real3 n = hx_pbc_fractional(&s->pbc, d);
    double shortest = INFINITY;
    for (int a = -1; a <= 1; a++)
        for (int b = -1; b <= 1; b++)
            for (int c = -1; c <= 1; c++) {
                const real3 image = hx_sub(n, hx_real3(rint(n.x) + a, rint(n.y) + b, rint(n.z) + c));
                shortest = hx_min(shortest, hx_norm2(hx_pbc_cartesian(&s->pbc, image)));
            }
    return shortest;
}

static void count_visit(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    scene *s = argument;
    const real3 whole = hx_pbc_fractional(&s->pbc, hx_sub(d, hx_sub(s->positions[i], s->positions[j])));
    assert_true(hx_norm2(hx_sub(whole, hx_real3(rint(whole.x), rint(whole.y), rint(whole.z)))) < 1e-20);
    assert_true(i != j && fabs(r2 - hx_norm2(d)) < 1e-12);
    assert_int_equal(s->pairs == HX_PAIRS_WITH_LEADER, s->roles[i] == HX_ROLE_LEADER || s->roles[j] == HX_ROLE_LEADER);
    s->visits[i < j ? i : j][i < j ? j : i]++;
}

static void check_visits(const scene *s) {
    const double cutoff2 = hx_search_cutoff2(s->search);
    for (int32_t i = 0; i < s->atom_count; i++) {
        for (int32_t j = i + 1; j < s->atom_count; j++) {
            const double r2 = shortest_square(s, i, j);
            const int expected =
                r2 < cutoff2 && !s->excluded[i][j] && s->roles[i] != HX_ROLE_ABSENT && s->roles[j] != HX_ROLE_ABSENT;
            if (s->visits[i][j] != expected && fabs(r2 - cutoff2) > 1e-12)
                fail_msg("scene %d: atoms %d and %d, %g nm apart, were met %d times", s->number, i, j, sqrt(r2),
                         s->visits[i][j]);
        }
    }
}

static void finds_each_close_pair_once(void **state) {
    (void)state;
    static scene s;
    for (int number = 0; number < SCENES; number++) {
        memset(&s, 0, sizeof s);
        s.number = number;
        hx_arena *arena;
        hx_error error;
        assert_int_equal(hx_build_run(build_scene, &s, &arena, &error), HX_OK);
        hx_search_sort(s.search, s.positions, &s.pbc);
        for (s.pairs = HX_PAIRS_WITH_LEADER; s.pairs <= HX_PAIRS_AMONG_FOLLOWERS; s.pairs++)
            hx_search_pairs(s.search, s.pairs, count_visit, &s);
        check_visits(&s);
        hx_arena_free(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_each_close_pair_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
